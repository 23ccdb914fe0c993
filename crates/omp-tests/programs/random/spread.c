/* Ready tasks spread over idle members. The tasks here end only when all of them are running at once. */
#include "random.h"

/* Together shorter than the wait after which a program counts as hung. */
enum { NAP_MICROSECONDS = 200, MOST_NAPS = 100000 };

static void meet(int *arrived, int count) {
  ADD(*arrived, 1);
  for (int naps = 0; GET(*arrived) < count; naps++) {
    EXPECT(naps < MOST_NAPS, "ready tasks do not reach idle members");
    usleep(NAP_MICROSECONDS);
  }
}

/* Makes `count` tasks ready in one of several ways, and meets them. */
static void meet_tasks(Scope scope, int count) {
  int arrived = 0, gate = 0, way = choose(scope, "way", 4);
  if (way == 0) {
#pragma omp taskloop nogroup grainsize(1) shared(arrived)
    for (int i = 0; i < count; i++) meet(&arrived, count + 1);
  } else if (way == 1) {
    for (int i = 0; i < count; i++) {
#pragma omp task shared(arrived) priority(choose(beside(scope, i), "priority", 3))
      meet(&arrived, count + 1);
    }
  } else {
    omp_event_handle_t event = 0;
    int has_event = way == 3 && uses(DETACH);
    if (has_event) {
#pragma omp task depend(out : gate) shared(gate) detach(event)
      gate++;
    } else {
#pragma omp task depend(out : gate) shared(gate)
      jitter(), gate++;
    }
    for (int i = 0; i < count; i++) {
#pragma omp task depend(in : gate) shared(arrived, gate)
      meet(&arrived, count + gate);
    }
    if (has_event) omp_fulfill_event(event);
  }
  meet(&arrived, count + 1);
#pragma omp taskwait
}

/* The caller's team mates must have nothing to do but wait, and the team no other tasks. */
void employ_idle_mates(Scope scope) {
  int mates = omp_get_num_threads() - 1;
  if (mates == 0 || !uses(SPREAD)) return;
  /* Long enough for the mates to fall asleep. */
  if (!choose(scope, "sleepers", 8)) usleep(4000);
  if (mates > 1 && !choose(scope, "from a task", 3)) {
    /* If a mate takes this task, the caller need not help with its children. */
#pragma omp task
    meet_tasks(scope, mates - 1);
#pragma omp taskwait
  } else {
    meet_tasks(scope, mates);
  }
}
