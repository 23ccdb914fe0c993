/* Programs in pairs. `pairs NAME racy` has a race on `shared`, and `pairs NAME mended` has none. `pairs` lists them. */
#include "../check.h"
#include <errno.h>
#include <pthread.h>

static int is_mended, elsewhere, own;
/* It fills the eight bytes for which the sanitizer remembers a few accesses. */
long shared;
#pragma omp threadprivate(own)

/* Steps fix what happens when, but are relaxed, so they order nothing for the sanitizer. */
static int steps, tickets;
static void step(void) { __atomic_add_fetch(&steps, 1, __ATOMIC_RELAXED); }
static void await_steps(int count) { AWAIT(__atomic_load_n(&steps, __ATOMIC_RELAXED) >= count); }
static int is_first(void) { return __atomic_exchange_n(&tickets, 1, __ATOMIC_RELAXED) == 0; }

/* One thread of two runs `work` and all its tasks, while the other is busy. */
static void alone(void (*work)(void)) {
#pragma omp parallel num_threads(2)
  if (is_first()) {
#pragma omp taskgroup
    work();
    step();
  } else {
    await_steps(1);
  }
}

/* The two threads of a team run one function each, in this order. */
static void in_turn(void (*first)(void), void (*second)(void)) {
#pragma omp parallel num_threads(2)
  if (is_first()) first(), step();
  else await_steps(1), second();
}

/* Inlined, clang would read the variable also where the program does not. */
__attribute__((noinline)) static void touch(void) {
  shared++; /* touched */
}

static void touch_if_racy(void) {
  if (!is_mended) touch();
}

/* Teams */

static void barrier(void) {
#pragma omp parallel num_threads(2)
  {
    int me = omp_get_thread_num();
    if (me == 1) touch(), step();
    if (is_mended) { OMP(barrier) }
    if (me == 0) await_steps(1), touch();
  }
  touch();
}

static void between_barriers(void) {
#pragma omp parallel num_threads(2)
  for (int round = 0; round < 8; round++) {
    await_steps(2 * round + omp_get_thread_num());
    if (round % 2 == omp_get_thread_num() || (round == 7 && !is_mended)) touch();
    step();
#pragma omp barrier
  }
}

static void touch_here(void) { OMP(critical(here)) touch(); }
static void touch_there(void) { OMP(critical(there)) touch(); }
static void critical(void) { in_turn(touch_here, is_mended ? touch_here : touch_there); }

static omp_lock_t locks[2];
static void touch_locked(void) { omp_set_lock(&locks[0]), touch(), omp_unset_lock(&locks[0]); }
static void touch_tested(void) { CHECK(omp_test_lock(&locks[!is_mended])), touch(), omp_unset_lock(&locks[!is_mended]); }
static void lock(void) { omp_init_lock(&locks[0]), omp_init_lock(&locks[1]), in_turn(touch_locked, touch_tested); }

static omp_nest_lock_t nestable;
static void touch_nested(void) {
  omp_set_nest_lock(&nestable), omp_set_nest_lock(&nestable), omp_unset_nest_lock(&nestable);
  touch();
  omp_unset_nest_lock(&nestable);
  touch_if_racy();
}
static void nest_lock(void) { omp_init_nest_lock(&nestable), in_turn(touch_nested, touch_nested); }

static void publish(void) {
  touch();
  if (is_mended) { OMP(flush) }
}
static void receive(void) {
#pragma omp flush
  touch();
}
static void flush(void) { in_turn(publish, receive); }

static void ordered(void) {
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
  for (int i = 0; i < 2; i++) {
    await_steps(i);
#pragma omp ordered
    touch();
    touch_if_racy();
    step();
  }
}

static void doacross(void) {
#pragma omp parallel for ordered(1) schedule(static, 1) num_threads(3)
  for (int i = 0; i < 3; i++) {
    await_steps(i);
#pragma omp ordered depend(sink : i - 2)
    if (i != 1 || !is_mended) touch();
#pragma omp ordered depend(source)
    step();
  }
}

/* The members combine their sums one at a time, which the program cannot count on. */
static void reduction(void) {
  int sum = 0, count = 0;
#pragma omp parallel num_threads(2)
  {
    int me = omp_get_thread_num();
    if (me == 0) touch();
    await_steps(me);
#pragma omp for reduction(+ : sum, count) nowait
    for (int i = 0; i < 10; i++) sum += i, count++;
    step();
    if (is_mended) { OMP(barrier) }
    if (me == 1) touch();
  }
  CHECK(sum == 45 && count == 10);
}

/* A larger team meets to combine its sums. That is no barrier, so a task and its dependences outlast it. */
static void task_across_reduction(void) {
  int sum = 0;
#pragma omp parallel num_threads(6)
  {
    int is_maker = is_first();
    if (is_maker) {
#pragma omp task depend(out : shared)
      step(), await_steps(2), touch();
    }
#pragma omp for reduction(+ : sum) nowait
    for (int i = 0; i < 10; i++) sum += i;
    if (is_maker) {
#pragma omp task depend(in : shared)
      touch();
      await_steps(1), touch_if_racy(), step();
    }
#pragma omp barrier
#pragma omp master
    touch();
  }
}

static void reduced_variable(void) {
#pragma omp parallel num_threads(2)
  {
#pragma omp master
    touch(), step();
    await_steps(1);
    if (is_mended) { OMP(barrier) }
#pragma omp for reduction(+ : shared)
    for (int i = 0; i < 10; i++) shared += i;
  }
}

/* Each iteration runs once, also where one member comes only when the others have finished all the loops. */
static void long_dynamic_loops(void) {
  enum { COUNT = 20000 };
  static char runs[4][COUNT];
  for (int region = 0; region < 3; region++) {
    int last = 0;
    tickets = steps = 0;
#pragma omp parallel num_threads(3)
    {
      if (region == 1 && is_first()) await_steps(2);
      for (int loop = 0; loop < 3; loop++) {
#pragma omp for schedule(nonmonotonic : dynamic, loop == 1 ? COUNT / 2 : 7) nowait
        for (int i = 0; i < COUNT; i++) runs[loop][i]++;
      }
      touch_if_racy(), step();
#pragma omp for schedule(nonmonotonic : dynamic) lastprivate(last)
      for (int i = 0; i < COUNT; i++) runs[3][last = i]++;
    }
    CHECK(last == COUNT - 1);
  }
  for (int i = 0; i < 4 * COUNT; i++) CHECK(runs[i / COUNT][i % COUNT] == 3);
}

static void copyprivate(void) {
#pragma omp parallel num_threads(2)
  {
    long value = 0;
#pragma omp single copyprivate(value)
    value = ++shared;
    CHECK(value == 1);
    await_steps(omp_get_thread_num()), touch_if_racy(), step();
  }
}

/* The primary thread comes first here, but any thread may run a `single`. */
static void single_after_master(void) {
#pragma omp parallel num_threads(2)
  {
#pragma omp master
    touch(), step();
    await_steps(1);
    if (is_mended) { OMP(barrier) }
#pragma omp single
    touch();
  }
}

static void *use_a_team(void *is_later) {
  await_steps(is_later != NULL);
#pragma omp parallel num_threads(2)
#pragma omp master
  if (!is_later || !is_mended) touch();
  step();
  return NULL;
}

static void own_threads(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, use_a_team, &steps));
  use_a_team(NULL);
  CHECK(!pthread_join(thread, NULL));
}

/* Tasks and sections, all on one thread */

static void siblings(void) {
#pragma omp task /* made first */
  touch();
  if (is_mended) { OMP(taskwait) }
#pragma omp task /* made second */
  touch();
}

static void parent_and_child(void) {
#pragma omp task if (!is_mended)
  touch();
  touch();
}

static void grandchild(void) {
#pragma omp task final(is_mended)
#pragma omp task
  touch();
#pragma omp taskwait
  touch();
}

static void taskgroup(void) {
#pragma omp task
  touch_if_racy();
#pragma omp taskgroup
#pragma omp task
#pragma omp task
  touch();
  touch();
}

static void dependences(void) {
#pragma omp task depend(out : shared)
  touch();
#pragma omp task depend(in : shared)
  CHECK(shared);
#pragma omp task depend(in : shared)
  CHECK(shared), touch_if_racy();
#pragma omp task depend(inout : shared)
  touch();
}

static char *shared_if_mended(void) { return is_mended ? (char *)&shared : (char *)&elsewhere; }

static void mutexinoutset(void) {
#pragma omp task depend(mutexinoutset : shared) depend(in : steps)
  touch();
#pragma omp task depend(mutexinoutset : *shared_if_mended()) depend(in : steps)
  touch();
}

static void cousins(void) {
  for (int i = 0; i < 2; i++) {
#pragma omp task depend(inout : shared)
    {
#pragma omp task depend(inout : shared)
      touch();
      if (is_mended) { OMP(taskwait) }
    }
  }
}

static void taskwait_depend(void) {
#pragma omp task depend(out : shared)
  touch();
#pragma omp taskwait depend(in : *shared_if_mended())
  touch();
}

static void taskloop(void) {
  int sum = 0;
#pragma omp taskloop num_tasks(4) firstprivate(sum)
  for (int i = 0; i < 4; i++) {
    sum += i;
    if (i == 0 || !is_mended) touch();
  }
  touch();
}

static void *fulfil(void *event) {
  touch();
  omp_fulfill_event(*(omp_event_handle_t *)event);
  touch_if_racy();
  __atomic_store_n(&elsewhere, 1, __ATOMIC_RELAXED);
  return NULL;
}

static void event(void) {
  omp_event_handle_t handle = 0;
  pthread_t thread;
#pragma omp task detach(handle)
  sched_yield();
  CHECK(!pthread_create(&thread, NULL, fulfil, &handle));
  AWAIT(__atomic_load_n(&elsewhere, __ATOMIC_RELAXED));
#pragma omp taskwait
  touch();
  CHECK(!pthread_join(thread, NULL));
}

__attribute__((noinline)) static void use(int *cell) { *cell = 1; }

static void use_stack(void) {
  int cells[100000];
  use(&cells[0]), use(&cells[50000]), use(&cells[99999]);
}

/* What tasks use in turn is no race, and does not hide one. */
static void stack_and_threadprivate(void) {
  for (int i = 0; i < 8; i++) {
    use_stack(), use(&own), use(&errno);
#pragma omp task
    use_stack(), use(&own), use(&errno), use(&i), touch_if_racy();
    if (i == 4) { OMP(taskyield) }
  }
}

static void data_by_thread_number(void) {
  static int sums[2];
  for (int i = 0; i < 4; i++) {
#pragma omp task
    use(&sums[omp_get_thread_num()]), touch();
  }
#pragma omp task
  touch_if_racy();
}

static void data_by_other_names_of_the_thread(void) {
  static int sums[2];
  static pthread_key_t key;
  CHECK(!pthread_key_create(&key, NULL) && !pthread_setspecific(key, &elsewhere));
  for (int i = 0; i < 4; i++) {
#pragma omp task
    use(&sums[omp_get_ancestor_thread_num(1)]), touch();
#pragma omp task
    use(pthread_getspecific(key));
  }
#pragma omp task
  touch_if_racy();
}

static void data_by_stored_number(void) {
  static int sums[2];
#pragma omp parallel num_threads(2)
  own = omp_get_thread_num();
#pragma omp parallel num_threads(2)
  {
    if (!is_first()) await_steps(1);
    for (int i = 0; i < 4; i++) {
#pragma omp task
      use(&sums[own]);
    }
#pragma omp taskwait
    touch_if_racy(), step();
    /* At the barrier it would take its mate's tasks. They come after the thread, and the mate's wait after them. */
    await_steps(2);
  }
}

static void threadprivate_buffer(void) {
  static int *buffer;
#pragma omp threadprivate(buffer)
#pragma omp task
  touch();
  touch_if_racy();
#pragma omp taskwait
  for (int i = 0; i < 4; i++) {
#pragma omp task
    use(buffer ? buffer : (buffer = malloc(sizeof *buffer)));
  }
}

static void threadprivate_workspace(void) {
  static int in_data, *workspace;
#pragma omp threadprivate(workspace)
  int on_stack;
  siblings();
  for (int round = 0; round < 2; round++) {
#pragma omp taskwait
    workspace = round ? &in_data : &on_stack;
    for (int i = 0; i < 4; i++) {
#pragma omp task
      use(workspace);
    }
  }
#pragma omp taskwait
}

static void task_reduction(void) {
  int sum = 0;
#pragma omp taskgroup task_reduction(+ : sum)
  {
    for (int i = 0; i < 4; i++) {
#pragma omp task in_reduction(+ : sum)
      sum += i, touch_if_racy();
    }
#pragma omp task
    touch();
  }
  CHECK(sum == 6);
}

static void recurse(int depth) {
  if (depth == 0) return;
#pragma omp taskgroup
  for (int i = 0; i < 2; i++) {
#pragma omp task
    recurse(depth - 1);
  }
}

/* Each of the recursive tasks has a call stack of its own, and each of the others an address. */
static void after_many_tasks(void) {
  static char cells[100000];
  long kilobytes = process_status("VmHWM");
  recurse(17);
  for (size_t i = 0; i < sizeof cells; i++) {
#pragma omp task depend(out : cells[i])
    cells[i] = 1;
  }
#pragma omp taskwait
  CHECK(process_status("VmHWM") - kilobytes < 150000);
  siblings();
}

/* clang runs a thread's sections without a call between them, so it needs a thread for each. */
static void sections(void) {
#pragma omp parallel num_threads(2)
  {
    int scratch;
    if (!is_first()) await_steps(1);
#pragma omp sections nowait
    {
#pragma omp section
      use(&scratch), touch();
#pragma omp section
      use(&scratch), touch_if_racy();
    }
    use(&scratch), step();
  }
}

static void *from_openmp(size_t size) { return omp_alloc(size, omp_default_mem_alloc); }
static void back_to_openmp(void *block) { omp_free(block, omp_default_mem_alloc); }

static void share_a_buffer(void *(*obtain)(size_t), void (*release)(void *)) {
#pragma omp parallel num_threads(2)
  {
    int *scratch = obtain(sizeof *scratch);
    if (!is_first()) await_steps(1);
#pragma omp sections nowait
    {
#pragma omp section
      use(scratch);
#pragma omp section
      use(scratch);
    }
    release(scratch), touch_if_racy(), step();
  }
}

static void sections_with_a_buffer(void) { share_a_buffer(malloc, free); }
static void sections_with_an_allocator(void) { share_a_buffer(from_openmp, back_to_openmp); }

static void *from_pool(size_t size) {
  static long pool[2], used;
  return &pool[__atomic_fetch_add(&used, 1, __ATOMIC_RELAXED)];
}
static void keep(void *block) {}
static void sections_with_a_pool(void) { share_a_buffer(from_pool, keep); }

#define TEAM(name) {#name, name, 0}
#define ALONE(name) {#name, name, 1}
static const struct {
  const char *name;
  void (*run)(void);
  int is_alone;
} pairs[] = {
    TEAM(barrier), TEAM(between_barriers), TEAM(critical), TEAM(lock), TEAM(nest_lock), TEAM(flush), TEAM(ordered),
    TEAM(doacross), TEAM(reduction), TEAM(copyprivate), TEAM(single_after_master), TEAM(own_threads), TEAM(reduced_variable),
    TEAM(sections), TEAM(sections_with_a_buffer), TEAM(sections_with_an_allocator), TEAM(task_across_reduction),
    TEAM(data_by_stored_number), TEAM(sections_with_a_pool), TEAM(long_dynamic_loops),
    ALONE(siblings), ALONE(parent_and_child), ALONE(grandchild), ALONE(taskgroup), ALONE(dependences),
    ALONE(mutexinoutset), ALONE(cousins), ALONE(taskwait_depend), ALONE(taskloop), ALONE(event),
    ALONE(stack_and_threadprivate), ALONE(data_by_thread_number), ALONE(threadprivate_buffer), ALONE(task_reduction),
    ALONE(after_many_tasks), ALONE(threadprivate_workspace),
    ALONE(data_by_other_names_of_the_thread),
};

int main(int argc, char **argv) {
  is_mended = argc == 3 && !strcmp(argv[2], "mended");
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
    if (argc < 3) puts(pairs[i].name);
    else if (!strcmp(argv[1], pairs[i].name)) return pairs[i].is_alone ? alone(pairs[i].run) : pairs[i].run(), 0;
  }
  return argc >= 3;
}
