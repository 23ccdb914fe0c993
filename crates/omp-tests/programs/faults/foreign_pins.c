/* A mask that a launcher or the program gives a thread stays, while no setting asks the runtime to bind. */
#include "parts.h"
#include <dlfcn.h>
#include <pthread.h>

enum { THREADS = 4 };
/* The launcher pins each new thread to the creator's processor, after this many microseconds. Negative for never. */
static int launcher_delay = -1;
static cpu_set_t pin;

static void pin_here(void) {
  CPU_ZERO(&pin);
  CPU_SET(sched_getcpu(), &pin);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
  __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
  int error = create(thread, attributes, run, argument);
  if (error || launcher_delay < 0) return error;
  if (launcher_delay > 0) usleep(launcher_delay);
  return pthread_setaffinity_np(*thread, sizeof pin, &pin);
}

/* Team mates that share a processor and wait for each other tempt a runtime to move them. */
static void check_pins_hold(int threads) {
  for (int round = 0; round < 20; round++) {
#pragma omp parallel num_threads(threads)
    {
      if (omp_get_thread_num() == round % threads) usleep(300);
#pragma omp barrier
      cpu_set_t mask;
      CHECK(!sched_getaffinity(0, sizeof mask, &mask));
      CHECK(omp_get_thread_num() == 0 || CPU_EQUAL(&mask, &pin));
    }
  }
}

static void *fork_a_team(void *threads) {
  check_pins_hold(*(int *)threads);
  return NULL;
}

/* Each application thread gets new workers, so the launcher races with their start many times. */
static void launch(int delay) {
  __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
  launcher_delay = delay;
  pin_here();
  for (int round = 0; round < 12; round++) {
    pthread_t thread;
    int threads = 2 + round % (THREADS - 1);
    CHECK(!create(&thread, NULL, fork_a_team, &threads) && !pthread_join(thread, NULL));
  }
}

static void pinned_at_once(void) { launch(0); }
static void pinned_a_moment_later(void) { launch(50); }

static void pinned_by_the_program(void) {
  pin_here();
#pragma omp parallel num_threads(THREADS)
  CHECK(!sched_setaffinity(0, sizeof pin, &pin));
  check_pins_hold(THREADS);
}

PARTS(pinned_at_once, pinned_a_moment_later, pinned_by_the_program)
