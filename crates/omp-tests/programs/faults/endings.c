/* What a thread or a process leaves behind when it ends harms nobody who comes later. */
#include "parts.h"
#include <pthread.h>
#include <sys/wait.h>

static void on_a_thread(void *(*run)(void *)) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, run, NULL) && !pthread_join(thread, NULL));
}

static void *nest(void *unused) {
  int bodies = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(3)
  ADD(bodies, threads_in_region(3));
  CHECK(bodies == 9);
  return unused;
}

static void *come_and_go(void *unused) {
  for (int round = 0; round < 500; round++) on_a_thread(nest);
  return unused;
}

/* Workers that led teams end, while other application threads look for spare teams. */
static void threads_with_nested_teams(void) {
  pthread_t drivers[4];
  for (int i = 0; i < COUNT_OF(drivers); i++) CHECK(!pthread_create(&drivers[i], NULL, come_and_go, NULL));
  for (int i = 0; i < COUNT_OF(drivers); i++) CHECK(!pthread_join(drivers[i], NULL));
}

static omp_event_handle_t left_event;
static int ran;

static void *fulfil(void *unused) {
  omp_fulfill_event(left_event);
  return unused;
}

static void *leave_a_fulfilled_task(void *unused) {
  omp_event_handle_t event = 0;
#pragma omp task detach(event)
  ADD(ran, 1);
  left_event = event;
  on_a_thread(fulfil);
  return unused;
}

static void thread_with_a_detached_task(void) {
  CHECK(omp_get_max_threads() > 0);
  on_a_thread(leave_a_fulfilled_task);
  CHECK(ran == 1 && threads_in_region(2) == 2);
}

/* The worker has finished its part of the region, and runs the task from its post. */
static void fork_in_a_late_task(void) {
  int status = -1;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    usleep(20000);
#pragma omp task shared(status)
    {
      int result;
      pid_t child = fork();
      if (child) CHECK(waitpid(child, &result, 0) == child), ADD(status, result + 1);
    }
    while (GET(status) < 0) usleep(1000);
  }
  CHECK(status == 0);
}

PARTS(threads_with_nested_teams, thread_with_a_detached_task, fork_in_a_late_task)
