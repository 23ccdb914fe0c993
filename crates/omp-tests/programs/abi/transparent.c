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
  TRANSPARENT(task)
  step_from(1);
  step_from(2);
  TRANSPARENT(task depend(out : handle)) {
    TRANSPARENT(task)
    step_from(3);
  }
  TRANSPARENT(task depend(in : handle))
  step_from(4);
  TRANSPARENT(task if (0))
  step_from(5);
  TRANSPARENT(task untied) {
    step_from(6);
#pragma omp taskyield
    step_from(7);
  }
#pragma omp taskwait depend(in : x)
  CHECK(GET(x) == 8);

  TRANSPARENT(task)
  step_from(8);
  TRANSPARENT(task)
  step_from(9);
  TRANSPARENT(taskloop nogroup num_tasks(16))
  for (int i = 0; i < 16; i++) {
#pragma omp task depend(in : x)
    CHECK(GET(x) == 10), usleep(200), ADD(cells[i % 8], 1);
  }
#pragma omp task depend(out : x)
  for (int i = 0; i < 8; i++) CHECK(cells[i] == 2), cells[i] = 0;
#pragma omp taskwait
}

static void side_by_side(void) {
  static int arrived;
  arrived = 0;
  TRANSPARENT(taskloop num_tasks(2))
  for (int i = 0; i < 2; i++) {
    ADD(arrived, 1);
    AWAIT(GET(arrived) == 2);
  }
}

int main(void) {
  across_generations();
  for (int round = 0; round < 3; round++) {
#pragma omp parallel
#pragma omp single
    {
      across_generations();
      if (omp_get_num_threads() > 1) side_by_side();
    }
  }
}
