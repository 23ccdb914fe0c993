#include "../check.h"

int main(void) {
  long unnamed = 0, named = 0, locked = 0, nested = 0;
  long double wide = 0;
  omp_lock_t lock;
  omp_nest_lock_t nest;
  omp_init_lock(&lock);
  omp_init_nest_lock(&nest);
#pragma omp parallel for
  for (int round = 0; round < 20000; round++) {
#pragma omp critical
    {
      unnamed++;
#pragma omp critical(inner)
      named++;
    }
#pragma omp atomic
    wide += 1;
    if (round % 2) omp_set_lock(&lock);
    else AWAIT(omp_test_lock(&lock));
    if (++locked % 8000 == 0) usleep(10000);
    omp_unset_lock(&lock);
    omp_set_nest_lock(&nest);
    CHECK(omp_test_nest_lock(&nest) == 2);
    omp_unset_nest_lock(&nest);
    nested++;
    omp_unset_nest_lock(&nest);
  }
  CHECK(unnamed == 20000 && named == 20000 && locked == 20000 && nested == 20000 && wide == 20000);
  omp_destroy_lock(&lock);
  omp_destroy_nest_lock(&nest);
}
