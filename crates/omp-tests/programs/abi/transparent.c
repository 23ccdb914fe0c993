/* Transparent tasks. clang 23 sets one more flag for the clause; with clang 22, a wrapper sets it. */
#include "../check.h"

#if __clang_major__ >= 23
#define TRANSPARENT(...) OMP(__VA_ARGS__ transparent)
#else
#define TRANSPARENT(...) flag = 0x100; OMP(__VA_ARGS__)
#endif

static _Thread_local int flag;

void *__real___kmpc_omp_task_alloc(void *, int, int, size_t, size_t, void *);

void *__wrap___kmpc_omp_task_alloc(void *location, int thread, int flags, size_t size, size_t shared, void *function) {
  flags |= flag, flag = 0;
  return __real___kmpc_omp_task_alloc(location, thread, flags, size, shared, function);
}

static int x, handle, cells[8];

/* A task that would be overtaken if nothing made the others wait. */
static void step_from(int expected) {
#pragma omp task depend(inout : x)
  CHECK(GET(x) == expected), usleep(2000), ADD(x, 1);
}

static void across_generations(void) {
  x = 0;
  step_from(0);
  TRANSPARENT(task depend(out : handle))
  step_from(1);
  TRANSPARENT(task depend(inout : handle) untied) {
    TRANSPARENT(task depend(out : cells[0]))
    step_from(2);
#pragma omp taskwait depend(in : cells[0])
#pragma omp taskyield
    step_from(3);
  }
  TRANSPARENT(task depend(in : handle)) {
    step_from(4);
#pragma omp taskwait
    CHECK(GET(x) == 5);
  }
#pragma omp taskwait depend(out : handle)
  TRANSPARENT(task if (0))
  step_from(5);
  step_from(6);
  TRANSPARENT(taskloop nogroup num_tasks(16))
  for (int i = 0; i < 16; i++) {
#pragma omp task depend(in : x)
    CHECK(GET(x) == 7), usleep(200), ADD(cells[i % 8], 1);
  }
#pragma omp taskwait
#pragma omp task depend(out : x)
  for (int i = 0; i < 8; i++) CHECK(cells[i] == 2), cells[i] = 0;
#pragma omp taskwait
}

/* The standard promises no order here, but its validation suite expects one. */
static void without_dependences(void) {
  x = 0;
  TRANSPARENT(task)
  step_from(0);
  TRANSPARENT(task)
  step_from(1);
  step_from(2);
}

/* Every member comes to wait in a transparent task, for elders that nobody has begun. */
static void waiting_for_elders(void) {
  static int count;
  count = 0;
  for (int i = 0; i < 300; i++) {
#pragma omp task depend(inout : count)
    CHECK(count++ == 2 * i);
    TRANSPARENT(task depend(out : cells[i % 8])) {
#pragma omp task depend(in : count)
      CHECK(count >= 2 * i + 1);
#pragma omp taskwait
    }
#pragma omp task depend(in : cells[i % 8]) depend(inout : count)
    CHECK(count++ == 2 * i + 1);
  }
#pragma omp taskwait
}

/* Each of these hangs if a task is ordered after one with which it shares no address. */
static void with_events(void) {
  static omp_event_handle_t inner;
  omp_event_handle_t outer = 0;
  x = 0;
#pragma omp task detach(outer) depend(out : x)
  ADD(x, 1);
  TRANSPARENT(task) {
#pragma omp task depend(in : x)
    CHECK(GET(x) == 2);
#pragma omp task depend(out : handle)
    ADD(x, 1), omp_fulfill_event(outer);
#pragma omp taskwait depend(in : handle)
  }
#pragma omp taskwait
  TRANSPARENT(task depend(out : handle)) {
    omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : x)
    ADD(x, 1);
    inner = event;
  }
#pragma omp task depend(in : handle, x)
  CHECK(GET(x) == 4);
#pragma omp task depend(in : handle)
  ADD(x, 1), omp_fulfill_event(inner);
#pragma omp taskwait
}

static int arrived;

static void meet(void) {
  int pair = (ADD(arrived, 1) + 1) / 2;
  AWAIT(GET(arrived) >= 2 * pair);
}

static void side_by_side(void) {
  TRANSPARENT(taskloop num_tasks(2))
  for (int i = 0; i < 2; i++) meet();
#pragma omp taskgroup
  for (int i = 0; i < 2; i++) {
    TRANSPARENT(task)
    meet();
  }
#pragma omp taskgroup
  for (int i = 0; i < 2; i++) {
    TRANSPARENT(task depend(inout : handle))
#pragma omp task depend(out : cells[i])
    meet();
  }
}

/* The transparent task cannot end while its parent waits for a younger one. */
static void behind_a_lock(void) {
  static omp_lock_t lock;
  omp_init_lock(&lock), omp_set_lock(&lock);
  x = 0;
  TRANSPARENT(task)
  ADD(x, 1), omp_set_lock(&lock), omp_unset_lock(&lock);
  AWAIT(GET(x));
#pragma omp task depend(out : handle)
  ADD(x, 1);
#pragma omp taskwait depend(in : handle)
  omp_unset_lock(&lock);
#pragma omp taskwait
}

enum { STEPS = 1024 };
static struct { int cell, writes, version; } steps[STEPS];
static int versions[8];

/* Spreads steps over a random tree of transparent tasks, each of which precedes all younger ones. */
static void spread(int first, int end, unsigned seed) {
  int is_twig = end - first <= 8;
  while (first < end) {
    int length = is_twig ? 1 : 1 + rand_r(&seed) % ((end - first + 1) / 2), step = first;
    int *version = &versions[steps[step].cell];
    if (!is_twig) {
      TRANSPARENT(task depend(inout : handle))
      spread(step, step + length, seed);
    } else if (steps[step].writes) {
#pragma omp task depend(inout : *version)
      CHECK((*version)++ == steps[step].version);
    } else {
#pragma omp task depend(in : *version) if (step % 16)
      CHECK(*version == steps[step].version);
    }
    first += length;
    if (rand_r(&seed) % 32 == 0) {
#pragma omp taskwait
    }
  }
}

static void random_trees(void) {
  static unsigned seed;
  int counts[8] = {0};
  memset(versions, 0, sizeof versions);
  for (int step = 0; step < STEPS; step++) {
    int cell = steps[step].cell = rand_r(&seed) % 8;
    steps[step].version = counts[cell];
    counts[cell] += steps[step].writes = rand_r(&seed) % 2;
  }
#pragma omp taskgroup
  spread(0, STEPS, seed);
  CHECK(!memcmp(counts, versions, sizeof counts));
}

static void in_any_team(void) {
  across_generations(), waiting_for_elders(), with_events();
  for (int tree = 0; tree < 20; tree++) random_trees();
}

int main(void) {
  in_any_team();
  for (int round = 0; round < 3; round++) {
#pragma omp parallel
    {
#pragma omp single
      {
#pragma omp taskgroup
        in_any_team();
        if (omp_get_num_threads() > 1) side_by_side(), behind_a_lock();
      }
#pragma omp single
      without_dependences();
    }
  }
}
