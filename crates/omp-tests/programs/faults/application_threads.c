/* Threads that come and go leave nothing behind, and teams that change size keep their threads. */
#include "../check.h"
#include <pthread.h>

static void *visit(void *unused) {
  int count = 0;
#pragma omp parallel num_threads(3)
#pragma omp task depend(inout : count) shared(count)
  ADD(count, 1);
  CHECK(count == 3);
  return unused;
}

static void visits(int count) {
  for (int round = 0; round < count; round++) {
    pthread_t pair[2];
    CHECK(!pthread_create(&pair[0], NULL, visit, NULL) && !pthread_create(&pair[1], NULL, visit, NULL));
    pthread_join(pair[0], NULL), pthread_join(pair[1], NULL);
  }
}

int main(void) {
  visits(100);
  long before = process_status("VmRSS");
  visits(1000);
  AWAIT(process_status("Threads") == 1);
  CHECK(process_status("VmRSS") - before < 2048);
  for (int round = 0; round < 300; round++) CHECK(threads_in_region(round % 9 + 1) == round % 9 + 1);
  CHECK(process_status("Threads") == 9 && !omp_pause_resource_all(omp_pause_hard));
  AWAIT(process_status("Threads") == 1);
  CHECK(threads_in_region(256) == 256);
}
