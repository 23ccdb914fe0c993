/* Any member may complete a detached task, while its descendants end on others. A lost count hangs the wait. */
#include "parts.h"
#include <pthread.h>

enum { ROUNDS = 40000, CHILDREN = 12 };
static long ended;
static omp_event_handle_t mailbox;

static void post(omp_event_handle_t event) { __atomic_store_n(&mailbox, event, __ATOMIC_SEQ_CST); }

static void *fulfil_posted_events(void *unused) {
  for (;;) {
    AWAIT(GET(mailbox));
    omp_fulfill_event(__atomic_exchange_n(&mailbox, 0, __ATOMIC_SEQ_CST));
  }
  return unused;
}

/* One descendant, `generations` down, hands the event to `fulfil`. Which one, and when, changes with the round. */
static void descendants(int round, int generations, omp_event_handle_t event, void (*fulfil)(omp_event_handle_t)) {
  int children = 1 + round % CHILDREN;
  for (int child = 0; child < children; child++) {
#pragma omp task
    {
      if (child == round / CHILDREN % children) {
        if (generations > 1) descendants(round / 3, generations - 1, event, fulfil);
        else fulfil(event);
      }
      spin(round % 127);
    }
  }
}

enum Wait { TASKGROUP, TASKWAIT, DEPENDENCE };

static void family(int round, int generations, void (*fulfil)(omp_event_handle_t)) {
  omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : ended)
  {
    ended++;
    descendants(round, generations, event, fulfil);
  }
}

static void families(int threads, int rounds, int generations, void (*fulfil)(omp_event_handle_t)) {
  ended = 0;
#pragma omp parallel num_threads(threads)
#pragma omp single
  for (int round = 0; round < rounds; round++) {
    enum Wait wait = round / 1000 % 3;
    if (wait == TASKGROUP) {
#pragma omp taskgroup
      family(round, generations, fulfil);
    } else if (wait == TASKWAIT) {
      family(round, generations, fulfil);
#pragma omp taskwait
    } else {
      family(round, generations, fulfil);
#pragma omp task depend(in : ended) if (0)
      CHECK(ended == round + 1);
    }
    CHECK(ended == round + 1);
  }
}

static void fulfilled_by_a_child(void) {
  families(2, 5 * ROUNDS, 1, omp_fulfill_event);
  families(5, ROUNDS / 4, 1, omp_fulfill_event);
}

static void fulfilled_by_a_grandchild(void) {
  families(2, 2 * ROUNDS, 2, omp_fulfill_event);
  families(3, ROUNDS / 4, 3, omp_fulfill_event);
}

static void fulfilled_from_outside_the_team(void) {
  pthread_t outsider;
  CHECK(!pthread_create(&outsider, NULL, fulfil_posted_events, NULL));
  families(2, ROUNDS / 10, 1, post);
}

PARTS(fulfilled_by_a_child, fulfilled_by_a_grandchild, fulfilled_from_outside_the_team)
