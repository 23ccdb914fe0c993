/* A mask that a launcher or the program gives a thread stays, while no setting asks the runtime to bind. */
#include "parts.h"
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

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

static int worker, regions, is_done;

/* A team of more members than processors is the one that the runtime most likes to move. */
static void run_crowded_regions(int size, int (*goes_on)(int region)) {
  for (int region = 0; goes_on(region); region++) {
#pragma omp parallel num_threads(size)
    if (omp_get_thread_num() == 1) __atomic_store_n(&worker, gettid(), __ATOMIC_SEQ_CST);
    ADD(regions, 1);
  }
}

static int is_undone(const cpu_set_t *mask, int micros) {
  cpu_set_t now;
  CHECK(!sched_setaffinity(GET(worker), sizeof now, mask) && !usleep(micros));
  CHECK(!sched_getaffinity(GET(worker), sizeof now, &now));
  return !CPU_EQUAL(mask, &now);
}

/* A pin can fall into a move. Once one has stood for a while, the runtime must know that the masks are someone else's. */
static void pin_until_it_stands(void) {
  int tries = 0;
  for (int stood = 0; !stood; tries++) {
    int start = GET(regions);
    pin_here();
    stood = !is_undone(&pin, 100000);
    AWAIT(GET(regions) > start + 100);
  }
  CHECK(tries < 10);
}

static void *pin_and_free(void *all) {
  AWAIT(GET(worker));
  pin_until_it_stands();
  for (int round = 0; round < 200; round++) {
    pin_here();
    CHECK(!is_undone(&pin, 3000) && !is_undone(all, round * 10));
  }
  ADD(is_done, 1);
  return NULL;
}

static int until_done(int region) { return region == 0 || !GET(is_done); }
static int for_a_while(int region) { return region < 3000; }

static void pinned_while_regions_run(void) {
  cpu_set_t all;
  pthread_t pinner;
  CHECK(!sched_getaffinity(0, sizeof all, &all) && !pthread_create(&pinner, NULL, pin_and_free, &all));
  run_crowded_regions(omp_get_num_procs() + 3, until_done);
  CHECK(!pthread_join(pinner, NULL));
}

static void *keep_busy(void *unused) {
  while (!GET(is_done)) {}
  return unused;
}

/* Beside busy threads, a worker that moves waits long for its new processor. Serial code must never meet it on the way. */
static void serial_code_sees_whole_masks(void) {
  enum { BUSY = 2, MOST = 64 };
  pthread_t busy[BUSY];
  cpu_set_t all, mask;
  int members[MOST], size = omp_get_num_procs() + 3 < MOST ? omp_get_num_procs() + 3 : MOST;
  CHECK(!sched_getaffinity(0, sizeof all, &all));
  for (int i = 0; i < BUSY; i++) CHECK(!pthread_create(&busy[i], NULL, keep_busy, NULL));
  for (int region = 0; region < 200; region++) {
#pragma omp parallel num_threads(size)
    members[omp_get_thread_num()] = gettid();
    for (int look = 0; look < 3 * size; look++) {
      CHECK(!sched_getaffinity(members[look % size], sizeof mask, &mask) && CPU_EQUAL(&mask, &all));
      if (look % size == 0) usleep(100);
    }
  }
  ADD(is_done, 1);
  for (int i = 0; i < BUSY; i++) CHECK(!pthread_join(busy[i], NULL));
}

static void run_under_a_filter_that_kills_for(int call) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
                                BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog program = {COUNT_OF(rules), rules};
  int size = omp_get_num_procs() + 3;
  CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
  run_crowded_regions(size, for_a_while);
}

/* As systemd's `SystemCallFilter=~@resources` does. */
static void a_filter_kills_whoever_sets_a_mask(void) { run_under_a_filter_that_kills_for(SYS_sched_setaffinity); }
static void a_filter_kills_whoever_reads_a_mask(void) { run_under_a_filter_that_kills_for(SYS_sched_getaffinity); }

PARTS(pinned_at_once, pinned_a_moment_later, pinned_by_the_program, pinned_while_regions_run,
      serial_code_sees_whole_masks, a_filter_kills_whoever_sets_a_mask, a_filter_kills_whoever_reads_a_mask)
