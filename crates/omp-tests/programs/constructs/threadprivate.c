#include "../check.h"

static int own = 7;
#pragma omp threadprivate(own)

int main(void) {
#pragma omp parallel
  CHECK(own == 7), own = omp_get_thread_num();
#pragma omp parallel
  CHECK(own == omp_get_thread_num());
  own = 42;
#pragma omp parallel copyin(own)
  CHECK(own == 42);
}
