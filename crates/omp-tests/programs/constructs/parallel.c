#include "../check.h"
#include <pthread.h>

static void *nested(void *unused) {
  int outer = omp_get_max_threads() % 5 + 1, leaves = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(outer)
  {
    int parent = omp_get_thread_num();
#pragma omp parallel num_threads(3)
    {
      CHECK(omp_get_level() == 2 && omp_get_active_level() == 1 + (outer > 1));
      CHECK(omp_get_ancestor_thread_num(1) == parent && omp_get_team_size(1) == outer && omp_get_team_size(3) == -1);
      ADD(leaves, 1);
    }
    CHECK(omp_get_thread_num() == parent);
  }
  CHECK(leaves == 3 * outer);
  return unused;
}

int main(int argc, char **argv) {
  (void)argv;
  int size = omp_get_max_threads();
  for (int round = 0; round < 600; round++) {
    int wanted = round % 3 ? size : round % 7 + 1;
    long seen = 0;
#pragma omp parallel num_threads(wanted)
    ADD(seen, 1L << omp_get_thread_num());
    CHECK(seen == (1L << wanted) - 1);
  }

#pragma omp parallel if (argc > 5)
  {
    CHECK(omp_get_num_threads() == 1 && omp_get_level() == 1 && !omp_in_parallel());
    omp_set_num_threads(5);
    CHECK(threads_in_region(omp_get_max_threads()) == 5);
  }
  CHECK(omp_get_max_threads() == size);

  /* More shared variables than registers, and than travel with the fork. */
  int a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13;
#pragma omp parallel
  CHECK(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g == 140);
#pragma omp parallel
  CHECK(a + b + c + d + e + f + g + h + i + j + k + l + 2 * m == 104);

  pthread_t others[3];
  for (int index = 0; index < 3; index++) CHECK(!pthread_create(&others[index], NULL, nested, NULL));
  nested(NULL);
  for (int index = 0; index < 3; index++) pthread_join(others[index], NULL);
}
