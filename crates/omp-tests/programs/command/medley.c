/* Does what a seed says, in any order: regions, sleeps, threads of its own, forks, pauses, and ends of all kinds. */
#include "../check.h"
#include "work.h"
#include <pthread.h>
#include <signal.h>

extern int control_tool(int command, int modifier, void *argument) __asm__("omp_control_tool") __attribute__((weak));

static unsigned state;

static int below(int limit) {
  state = state * 1664525 + 1013904223;
  return (int)(state >> 16) % limit;
}

static void *loops(void *unused) {
#pragma omp parallel num_threads(3)
  {
#pragma omp for nowait
    for (int i = 0; i < 6; i++) work(i * 500);
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 6; i++) {
#pragma omp critical
      work(500);
    }
  }
  return unused;
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 20; i++) {
#pragma omp task
    i % 10 ? work(500) : (void)loops(NULL);
  }
}

static void side_by_side(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NULL, loops, NULL) == 0);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

/* The child uses OpenMP for a moment, sleeps, and goes on at about the time that its parent ends. */
static void leave_child(int microseconds) {
  if (fork()) return;
  close(1), close(2);
  loops(NULL), usleep(microseconds), loops(NULL);
  exit(0);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  state = strtoul(argv[1], NULL, 10) * 2654435761U;
  omp_set_max_active_levels(1 + below(2));
  for (int steps = 3 + below(8); steps > 0; steps--) {
    int choice = below(8);
    if (choice < 2) loops(NULL);
    if (choice == 2) tasks();
    if (choice == 3) side_by_side();
    if (choice == 4) usleep(below(30000));
    if (choice == 5) work(below(20000));
    if (choice == 6) leave_child(below(100000));
    if (choice == 7) control_tool(1 + below(2), 0, NULL);
  }
  int end = below(4);
#pragma omp parallel num_threads(2)
  {
    work(3000);
    if (end == 1) _exit(0);
    if (end == 2) raise(SIGKILL);
  }
}
