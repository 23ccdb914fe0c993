/* Fulfilling an event is no scheduling point, and fulfilled tasks do not pile up. */
#include "parts.h"
#include <pthread.h>

enum { FLOOD = 400000 };

static void fulfil_while_holding_a_lock(void) {
  int value = 0, total = 0;
  omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : value) shared(value)
  value = 1;
#pragma omp task depend(in : value) shared(value, total)
#pragma omp critical
  total += value;
#pragma omp critical
  total += 10, omp_fulfill_event(event);
#pragma omp taskwait
  CHECK(total == 11);
}

static void runs_no_successor(void) {
  fulfil_while_holding_a_lock();
  for (int threads = 1; threads <= 3; threads++)
#pragma omp parallel num_threads(threads)
    fulfil_while_holding_a_lock();
}

/* A task that waits may run only its own descendants, which the successor is not. */
static void gives_the_fulfiller_no_foreign_task(void) {
  int value = 0, is_waiting = 0;
  omp_event_handle_t event = 0;
#pragma omp parallel num_threads(1)
  {
#pragma omp task detach(event) depend(out : value)
    value++;
#pragma omp task depend(in : value)
    CHECK(!is_waiting && value == 1);
#pragma omp task if (0)
    {
      is_waiting = 1;
      omp_fulfill_event(event);
      for (int i = 0; i < 100; i++) {
#pragma omp taskyield
      }
      is_waiting = 0;
    }
  }
}

static int status = 1;
static void exit_with_status(void) { _exit(status); }

static void a_successor_runs_before_the_program_ends(void) {
  static int value;
  omp_event_handle_t event = 0;
  CHECK(!atexit(exit_with_status));
#pragma omp task detach(event) depend(out : value)
  value = 1;
#pragma omp task depend(in : value)
  status = !value;
  omp_fulfill_event(event);
}

static int events[2];

static void *fulfil_piped_events(void *unused) {
  omp_event_handle_t event;
  while (read(events[0], &event, sizeof event) == sizeof event) omp_fulfill_event(event);
  return unused;
}

static void pipe_event(omp_event_handle_t event) { CHECK(write(events[1], &event, sizeof event) == sizeof event); }

/* The producer's mate is busy throughout. */
static void flood(void (*fulfil)(omp_event_handle_t), int has_successors) {
  int ran = 0, is_done = 0, cells[64];
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int i = 0; i < FLOOD; i++) {
      omp_event_handle_t event = 0;
      if (has_successors) {
#pragma omp task detach(event) depend(out : cells[i % 64]) shared(cells)
        cells[i % 64] = 1;
#pragma omp task depend(in : cells[i % 64]) shared(ran, cells)
        ADD(ran, cells[i % 64]);
      } else {
#pragma omp task detach(event) shared(ran)
        ADD(ran, 1);
      }
      fulfil(event);
    }
    ADD(is_done, 1);
  } else {
    while (!GET(is_done)) usleep(1000);
  }
  CHECK(ran == FLOOD && process_status("VmHWM") < 60 << 10);
}

static void a_flood_from_short_lived_parents(void) {
  int ran = 0, is_done = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int i = 0; i < FLOOD; i++) {
#pragma omp task
      {
        omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : ran)
        ADD(ran, 1);
#pragma omp task depend(in : ran)
        ADD(ran, 1);
        omp_fulfill_event(event);
      }
    }
    ADD(is_done, 1);
  } else {
    while (!GET(is_done)) usleep(1000);
  }
  CHECK(ran == 2 * FLOOD && process_status("VmHWM") < 60 << 10);
}

static void a_flood_that_its_producer_fulfils(void) { flood(omp_fulfill_event, 0); }
static void a_flood_with_successors(void) { flood(omp_fulfill_event, 1); }

static void a_flood_that_an_outsider_fulfils(void) {
  pthread_t outsider;
  CHECK(!pipe(events) && !pthread_create(&outsider, NULL, fulfil_piped_events, NULL));
  flood(pipe_event, 0);
}

PARTS(runs_no_successor, gives_the_fulfiller_no_foreign_task, a_successor_runs_before_the_program_ends,
      a_flood_that_its_producer_fulfils, a_flood_with_successors, a_flood_that_an_outsider_fulfils,
      a_flood_from_short_lived_parents)
