/* Cancellation completes the detached tasks whose events cannot come, and a late event does no harm. */
#include "../check.h"
#include <pthread.h>

enum { EVENTS = 4 };
static omp_event_handle_t events[EVENTS];
static int order, runs;

static void detach(int index) {
  omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(inout : events[index])
  ADD(runs, 1);
  events[index] = event;
}

static void in_a_group(int fulfils_late) {
  omp_event_handle_t outside = 0;
  int is_fulfilled = 0;
#pragma omp task detach(outside) depend(out : is_fulfilled)
  ADD(runs, 1);
#pragma omp taskgroup
  {
    detach(0);
#pragma omp task depend(in : events[0])
    CHECK(!"a successor has run");
#pragma omp task depend(out : order)
    detach(1);
#pragma omp task depend(inout : order)
    {
#pragma omp cancel taskgroup
    }
    detach(2);
#pragma omp taskwait depend(in : order)
    detach(3);
  }
  /* These take the records that the cancelled tasks had. Neither they nor the task outside are completed early. */
  omp_event_handle_t inside = 0;
#pragma omp task detach(inside) depend(out : order)
  ADD(runs, 1);
#pragma omp task depend(in : order) shared(is_fulfilled)
  CHECK(GET(is_fulfilled));
#pragma omp task depend(in : is_fulfilled) shared(is_fulfilled)
  CHECK(GET(is_fulfilled));
  for (int index = 0; index < EVENTS * fulfils_late; index++) omp_fulfill_event(events[index]);
#pragma omp taskyield
  ADD(is_fulfilled, 1);
  omp_fulfill_event(inside), omp_fulfill_event(outside);
#pragma omp taskwait
}

static int has_begun, is_read;

static void *read_slowly(void *event) {
  usleep(100000), ADD(is_read, 1);
  omp_fulfill_event((omp_event_handle_t)event);
  return NULL;
}

/* An older program counts on the wait. The event comes from a thread of its own, or from a team mate. */
static void with_an_event_to_come(int by_mate) {
  pthread_t reader;
  has_begun = is_read = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
#pragma omp taskgroup
    {
      omp_event_handle_t event = 0;
#pragma omp task detach(event) if (0)
      ADD(runs, 1);
      events[0] = event, ADD(has_begun, 1);
      if (!by_mate) CHECK(!pthread_create(&reader, NULL, read_slowly, (void *)event));
#pragma omp task
      {
#pragma omp cancel taskgroup
      }
    }
    CHECK(GET(is_read));
  } else if (by_mate) {
    AWAIT(GET(has_begun));
    read_slowly((void *)events[0]);
  }
  if (!by_mate) pthread_join(reader, NULL);
}

int main(void) {
  CHECK(omp_get_cancellation());
  with_an_event_to_come(0), with_an_event_to_come(1);
  for (int round = 0; round < 8; round++) {
#pragma omp parallel
#pragma omp single
    in_a_group(round % 2);

#pragma omp parallel
    if (omp_get_thread_num() == 0) {
      detach(0);
#pragma omp cancel parallel
    }
  }
}
