/* Each task starts the next and ends. Few are unfinished at a time, so memory stays flat however they are linked. */
#include "parts.h"

enum { STEPS = 200000 };
static long steps_done;

static void run_relay(void (*step)(long left)) {
  const int sizes[] = {2, 1, 5};
  long before = process_status("VmHWM");
  for (int size = 0; size < COUNT_OF(sizes); size++) {
    steps_done = 0;
#pragma omp parallel num_threads(sizes[size])
#pragma omp single
#pragma omp taskgroup
    step(STEPS);
    CHECK(steps_done == STEPS && process_status("VmHWM") - before < 16 * 1024);
  }
}

static void after_two_readers(long left) {
  if (left == 0) return;
  ADD(steps_done, 1);
  for (int reader = 0; reader < 2; reader++) {
#pragma omp task depend(in : steps_done)
    CHECK(GET(steps_done) == STEPS - left + 1);
  }
#pragma omp task depend(out : steps_done)
  after_two_readers(left - 1);
}

static void exclusive_and_urgent(long left) {
  if (left == 0) return;
#pragma omp task depend(mutexinoutset : steps_done) priority(left % 3)
  ADD(steps_done, 1);
#pragma omp task depend(inout : steps_done) priority(left % 2)
  exclusive_and_urgent(left - 1);
}

static void detached(long left) {
  if (left == 0) return;
  omp_event_handle_t event = 0;
  ADD(steps_done, 1);
#pragma omp task detach(event)
  detached(left - 1);
  omp_fulfill_event(event);
}

static void below_an_undeferred_task(long left) {
  if (left == 0) return;
#pragma omp task if (0) depend(out : steps_done)
  {
    ADD(steps_done, 1);
#pragma omp task depend(out : steps_done)
    below_an_undeferred_task(left - 1);
  }
}

/* The step has a successor of its own, which may end before or after the steps that follow. */
static void before_a_successor(long left) {
  if (left == 0) return;
#pragma omp task depend(out : steps_done)
  ADD(steps_done, 1);
#pragma omp task depend(inout : steps_done)
  before_a_successor(left - 1);
#pragma omp task depend(in : steps_done) priority(1)
  CHECK(GET(steps_done) > STEPS - left);
}

static void through_dependences(void) { run_relay(after_two_readers); }
static void through_priorities(void) { run_relay(exclusive_and_urgent); }
static void through_events(void) { run_relay(detached); }
static void through_undeferred_tasks(void) { run_relay(below_an_undeferred_task); }
static void with_successors(void) { run_relay(before_a_successor); }

PARTS(through_dependences, through_priorities, through_events, through_undeferred_tasks, with_successors)
