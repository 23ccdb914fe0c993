/* One way to hang, or to be slow and sound, for each argument. */
#include "../check.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>

static omp_lock_t locks[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Written after each call that waits, so that none is a tail call. */
static volatile int progress;

static void lock_cycle(void) {
#pragma omp parallel num_threads(2) /* lock_cycle_region */
  {
    omp_set_lock(&locks[omp_get_thread_num()]);
#pragma omp barrier
    omp_set_lock(&locks[!omp_get_thread_num()]); /* lock_cycle */
    progress = 1;
  }
}

static void missed_barrier(void) {
#pragma omp parallel num_threads(3)
  if (omp_get_thread_num() != 1) {
#pragma omp barrier /* missed_barrier */
    progress = 1;
  }
}

static void crossed_mutex(void) {
#pragma omp parallel num_threads(2)
  {
    int is_first = omp_get_thread_num() == 0;
    if (is_first) omp_set_lock(&locks[0]);
    if (!is_first) pthread_mutex_lock(&mutex);
#pragma omp barrier
    if (is_first) pthread_mutex_lock(&mutex); /* crossed_mutex */
    if (!is_first) omp_set_lock(&locks[0]);
    progress = 1;
  }
}

static void crossed_special_mutex(int robustness, int protocol) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  pthread_mutex_init(&mutex, &attributes);
  crossed_mutex();
}

static void *take_mutex(void *unused) {
  pthread_mutex_lock(&mutex); /* joined_thread */
  return unused;
}

static void joined_thread(void) {
  pthread_t thread;
  pthread_mutex_lock(&mutex);
  pthread_create(&thread, NULL, take_mutex, NULL);
  pthread_join(thread, NULL);
}

static void ended_holder(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, take_mutex, NULL);
  pthread_join(thread, NULL);
  pthread_mutex_lock(&mutex);
}

static void *idle(void *unused) {
  pause();
  return unused;
}

static void unfulfilled_event(void) {
  int data = 0;
  omp_event_handle_t event = {0};
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task detach(event) depend(out : data) /* detached */
    progress = 1;
#pragma omp task depend(inout : data) /* dependent */
    progress = ++data;
    for (int i = 0; i < 3; i++) {
#pragma omp task depend(in : data) /* reader */
      progress = data;
    }
#pragma omp taskwait /* unfulfilled_event */
    progress = 3;
  }
}

/* Another thread could still fulfil the event. */
static void event_and_helper(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  unfulfilled_event();
}

__attribute__((noinline)) static void await_input(void) {
  int ends[2];
  char byte;
  CHECK(pipe(ends) == 0);
  progress = (int)read(ends[0], &byte, 1); /* read */
}

static void read_in_critical(void) {
#pragma omp parallel num_threads(2)
#pragma omp critical
  {
#pragma omp task /* queued */
    progress = 2;
    await_input(); /* read_caller */
    progress = 1;
  }
}

/* The same cycle as in `crossed_mutex`, but it will end. */
static void timed_mutex(void) {
  struct timespec deadline = {.tv_sec = time(NULL) + 1000};
#pragma omp parallel num_threads(2)
  {
    int is_first = omp_get_thread_num() == 0;
    if (is_first) omp_set_lock(&locks[0]);
    if (!is_first) pthread_mutex_lock(&mutex);
#pragma omp barrier
    if (is_first) pthread_mutex_timedlock(&mutex, &deadline);
    if (!is_first) omp_set_lock(&locks[0]);
    progress = 1;
  }
}

__attribute__((noinline)) static void spin(void) {
  while (progress >= 0) {} /* spin */
}

static void spinning(void) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) {
    spin(); /* spin_caller */
    progress = 1;
  }
}

/* Sound: the holder of the lock waits for its child, but not for the grandchild that wants the lock. */
static void grandchild(void) {
  int started = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  {
    omp_set_lock(&locks[0]);
#pragma omp task
    {
#pragma omp task
      {
        ADD(started, 1);
        omp_set_lock(&locks[0]);
        omp_unset_lock(&locks[0]);
      }
      AWAIT(GET(started) == 1);
      ADD(started, 1);
      sleep(1000);
    }
    AWAIT(GET(started) == 2);
#pragma omp taskwait
    omp_unset_lock(&locks[0]);
  }
}

/* The holder of the lock waits for a task that wants it. */
static void task_cycle(int is_group) {
  int started = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskgroup
  {
    omp_set_lock(&locks[0]);
#pragma omp task
    {
      ADD(started, 1);
      omp_set_lock(&locks[0]); /* task_cycle */
      progress = 1;
    }
    AWAIT(GET(started));
    if (!is_group) {
#pragma omp taskwait
    }
  }
}

/* Sound, with waits of every kind, and with calls that a careless stop would make fail. */
static void busy(void) {
  int poller = epoll_create1(0);
  for (;;) {
#pragma omp parallel num_threads(3)
    {
      struct epoll_event event;
      CHECK(epoll_wait(poller, &event, 1, omp_get_thread_num() == 0) == 0);
      pthread_mutex_lock(&mutex);
#pragma omp critical
      progress = 1;
      pthread_mutex_unlock(&mutex);
#pragma omp task
      progress = 2;
#pragma omp taskwait
#pragma omp barrier
    }
  }
}

/* Sound, and always inside a `write` that a stop would cut short. */
static void long_writes(void) {
  static char bytes[64 << 20];
  int ends[2];
  CHECK(pipe(ends) == 0);
#pragma omp parallel num_threads(2)
  for (;;) {
    char part[4096];
    if (omp_get_thread_num() == 0) CHECK(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    if (omp_get_thread_num() == 1) CHECK(read(ends[0], part, sizeof part) > 0);
  }
}

/* Sound, and always inside a `read` that never sleeps and that a stop would cut short. */
static void long_reads(void) {
  static char bytes[64 << 20];
  int zeros = open("/dev/zero", O_RDONLY);
  CHECK(zeros >= 0);
  for (;;) CHECK(read(zeros, bytes, sizeof bytes) == sizeof bytes);
}

/* Sound: a lock is held across a barrier. Whichever thread is stopped first, the other soon waits for it. */
static void handover(void) {
#pragma omp parallel num_threads(2)
  for (int round = 0;; round = !round) {
    int is_holder = omp_get_thread_num() == round;
    if (is_holder) omp_set_lock(&locks[0]);
#pragma omp barrier
    if (!is_holder) omp_set_lock(&locks[0]);
    omp_unset_lock(&locks[0]);
#pragma omp barrier
  }
}

int main(int argc, char **argv) {
  const char *way = argc > 1 ? argv[1] : "";
  omp_init_lock(&locks[0]), omp_init_lock(&locks[1]);
  threads_in_region(2);
  puts("started"), fflush(stdout);
  if (!strcmp(way, "lock_cycle")) lock_cycle();
  if (!strcmp(way, "missed_barrier")) missed_barrier();
  if (!strcmp(way, "crossed_mutex")) crossed_mutex();
  if (!strcmp(way, "robust_mutex")) crossed_special_mutex(PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
  if (!strcmp(way, "inheriting_mutex")) crossed_special_mutex(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
  if (!strcmp(way, "joined_thread")) joined_thread();
  if (!strcmp(way, "ended_holder")) ended_holder();
  if (!strcmp(way, "unfulfilled_event")) unfulfilled_event();
  if (!strcmp(way, "event_and_helper")) event_and_helper();
  if (!strcmp(way, "read_in_critical")) read_in_critical();
  if (!strcmp(way, "timed_mutex")) timed_mutex();
  if (!strcmp(way, "spinning")) spinning();
  if (!strcmp(way, "grandchild")) grandchild();
  if (!strcmp(way, "taskwait_cycle")) task_cycle(0);
  if (!strcmp(way, "taskgroup_cycle")) task_cycle(1);
  if (!strcmp(way, "busy")) busy();
  if (!strcmp(way, "long_writes")) long_writes();
  if (!strcmp(way, "long_reads")) long_reads();
  if (!strcmp(way, "handover")) handover();
  pause(); /* pause */
  return 0;
}
