/* A region is cancelled while its members are at a `single copyprivate`. Each then has the value that was handed out,
 * or still its own, and never one from a null pointer or from an earlier construct. Runs with cancellation on. */
#include "../check.h"

enum { OWN = -1, WORDS = 16 };

static void trial(int threads, int canceller, int earlier_copies, int delay) {
  int is_copying = 0;
#pragma omp parallel num_threads(threads)
  for (int copy = 0; copy <= earlier_copies; copy++) {
    long earlier[WORDS], value[WORDS];
    if (copy < earlier_copies) {
#pragma omp single copyprivate(earlier)
      for (int word = 0; word < WORDS; word++) earlier[word] = 7;
      CHECK(earlier[0] == 7);
      continue;
    }
    if (omp_get_thread_num() == canceller) {
      AWAIT(GET(is_copying));
#pragma omp cancel parallel
    }
    for (int word = 0; word < WORDS; word++) value[word] = OWN;
#pragma omp single copyprivate(value)
    {
      ADD(is_copying, 1);
      usleep(delay);
      for (int word = 0; word < WORDS; word++) value[word] = 42;
    }
    for (int word = 0; word < WORDS; word++) CHECK(value[word] == 42 || value[word] == OWN);
  }
  CHECK(is_copying == 1 && threads_in_region(threads) == threads);
}

int main(void) {
  CHECK(omp_get_cancellation());
  for (int round = 0; round < 120; round++) {
    int threads = 3 + round % 4;
    trial(threads, round / 4 % threads, round / 2 % 2, round % 3 * 1000);
  }
}
