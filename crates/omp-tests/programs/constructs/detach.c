#include "../check.h"
#include <pthread.h>

static int fulfilled;

static void *fulfil_later(void *event) {
  usleep(20000);
  ADD(fulfilled, 1);
  omp_fulfill_event(*(omp_event_handle_t *)event);
  return NULL;
}

static void detached(void) {
  omp_event_handle_t late = 0, early = 0;
  int order = 0, before = fulfilled;
  pthread_t other;
#pragma omp task detach(late) depend(out : order) shared(order)
  order = 1;
#pragma omp task detach(early) depend(inout : order) shared(order)
  CHECK(order++ == 1 && GET(fulfilled) > before), omp_fulfill_event(early);
  CHECK(!pthread_create(&other, NULL, fulfil_later, &late));
#pragma omp taskwait
  CHECK(order == 2);
  pthread_join(other, NULL);
}

int main(void) {
  detached();
#pragma omp parallel
#pragma omp single
  detached();
}
