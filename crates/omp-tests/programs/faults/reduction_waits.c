/* A reduction leaves no task unrun, but runs none at a `nowait`, which waits for nobody who is not coming. */
#include "parts.h"

typedef struct {
  long count;
} Tally;
#pragma omp declare reduction(+ : Tally : omp_out.count += omp_in.count) initializer(omp_priv = {0})

/* Tries small and large teams, with the first, a middle and the last member as the odd one out. */
static void in_each_team(void (*trial)(int threads, int odd)) {
  const int sizes[] = {2, 3, 4, 5, 9, 18};
  for (int size = 0; size < COUNT_OF(sizes); size++)
    for (int half = 0; half <= 2; half++) trial(sizes[size], (sizes[size] - 1) * half / 2);
}

/* Returns once every team mate is running a task of the caller's. By then they may have gone to sleep. */
static void employ_all_mates(void) {
  int arrived = 0, threads = omp_get_num_threads();
  usleep(threads % 2 ? 5000 : 0);
  for (int mate = 1; mate < threads; mate++) {
#pragma omp task shared(arrived)
    meet(&arrived, threads);
  }
  meet(&arrived, threads);
#pragma omp taskwait
}

static void region(int threads, int producer) {
  double sum = 0;
#pragma omp parallel num_threads(threads) reduction(+ : sum)
  {
    sum++;
    if (omp_get_thread_num() == producer) employ_all_mates();
  }
  CHECK(sum == threads);
}

static void loops(int threads, int producer) {
  Tally waited = {0};
  long unwaited = 0;
#pragma omp parallel num_threads(threads)
  {
#pragma omp for schedule(static) reduction(+ : waited)
    for (int i = 0; i < threads; i++) {
      waited.count++;
      if (i == producer) employ_all_mates();
    }
    CHECK(waited.count == threads);
#pragma omp for schedule(dynamic) reduction(+ : unwaited) nowait
    for (int i = 0; i < threads; i++) {
      unwaited++;
      if (i == producer) employ_all_mates();
    }
  }
  CHECK(unwaited == threads);
}

static void sections(int threads, int producer) {
  int largest = 0;
#pragma omp parallel sections num_threads(threads) reduction(max : largest)
  {
#pragma omp section
    employ_all_mates();
#pragma omp section
    largest = producer;
  }
  CHECK(largest == producer);
}

/* The late member begins only when all the others have passed three reductions. */
static void late_for_the_loops(int threads, int late) {
  double sum = 0;
  Tally tally = {0};
  int passed = 0, largest = 0;
#pragma omp parallel num_threads(threads)
  {
    if (omp_get_thread_num() == late) AWAIT(GET(passed) == threads - 1);
#pragma omp for schedule(dynamic) reduction(+ : sum) nowait
    for (int i = 0; i < 100; i++) sum += i;
#pragma omp for schedule(static) reduction(+ : tally) nowait
    for (int i = 0; i < 100; i++) tally.count += i;
#pragma omp for schedule(guided) reduction(max : largest) nowait
    for (int i = 0; i < 100; i++) largest = i > largest ? i : largest;
    ADD(passed, 1);
  }
  CHECK(sum == 4950 && tally.count == 4950 && largest == 99);
}

/* The late member is inside the loop, and wants a lock that a mate holds until it has passed the reduction. */
static void held_up_in_the_loop(int threads, int late) {
  long sum = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel num_threads(threads)
  {
    int holds = omp_get_thread_num() == (late + 1) % threads;
    if (holds) omp_set_lock(&lock);
#pragma omp barrier
#pragma omp for schedule(static) reduction(+ : sum) nowait
    for (int i = 0; i < threads; i++) {
      if (i == late) omp_set_lock(&lock), omp_unset_lock(&lock);
      sum++;
    }
    if (holds) omp_unset_lock(&lock);
  }
  omp_destroy_lock(&lock);
  CHECK(sum == threads);
}

/* A member that waits with a lock in hand runs no task, because the task may want that lock. */
static void holding_what_a_task_wants(int threads, int holder) {
  long sum = 0;
  int ran = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel num_threads(threads)
  {
    int holds = omp_get_thread_num() == holder;
    if (holds) omp_set_lock(&lock);
#pragma omp barrier
    if (omp_get_thread_num() == (holder + 1) % threads) {
#pragma omp task shared(lock, ran)
      omp_set_lock(&lock), ran++, omp_unset_lock(&lock);
    }
#pragma omp for schedule(static) reduction(+ : sum) nowait
    for (int i = 0; i < threads; i++) usleep(i == holder ? 0 : 5000), sum++;
    if (holds) omp_unset_lock(&lock);
  }
  omp_destroy_lock(&lock);
  CHECK(sum == threads && ran == 1);
}

static int scratch;
#pragma omp threadprivate(scratch)

static void keeping_own_data(int threads, int late) {
  long sum = 0;
#pragma omp parallel num_threads(threads)
  {
#pragma omp task
    scratch = -1;
    scratch = 7;
#pragma omp for schedule(static) reduction(+ : sum) nowait
    for (int i = 0; i < threads; i++) usleep(i == late ? 8000 : 0), sum++;
    CHECK(scratch == 7);
  }
  CHECK(sum == threads);
}

/* Each loop has its one long iteration on another member, and those end only when all are running. */
static void nowait_loops_of_a_small_team_overlap(void) {
  for (int threads = 2; threads <= 4; threads++) {
    long sum = 0;
    int arrived = 0;
#pragma omp parallel num_threads(threads)
    for (int loop = 0; loop < threads; loop++) {
#pragma omp for schedule(static) reduction(+ : sum) nowait
      for (int i = 0; i < threads; i++) {
        sum++;
        if (i != loop) continue;
        ADD(arrived, 1);
        for (int naps = 0; GET(arrived) < threads; naps++) CHECK(naps < 1500), usleep(1000);
      }
    }
    CHECK(sum == (long)threads * threads);
  }
}

typedef struct {
  long count;
} Nested;

static long add_in_a_region(long first, long second) {
  long sum = 0, terms[] = {first, second};
#pragma omp parallel for num_threads(2) reduction(+ : sum)
  for (int i = 0; i < 2; i++) sum += terms[i];
  return sum;
}
#pragma omp declare reduction(+ : Nested : omp_out.count = add_in_a_region(omp_out.count, omp_in.count)) \
    initializer(omp_priv = {0})

static void a_combiner_may_have_a_reduction(void) {
  for (int levels = 1; levels <= 3; levels++)
    for (int threads = 2; threads <= 6; threads += 4) {
      omp_set_max_active_levels(levels);
#pragma omp parallel num_threads(2)
      {
        Nested total = {0};
#pragma omp parallel for num_threads(threads) reduction(+ : total)
        for (int i = 0; i < 10; i++) total.count += i;
        CHECK(total.count == 45);
      }
    }
}

#ifdef __clang__
typedef struct {
  long count;
} Patient;
static int is_combining, has_reduced;

static long add_once_the_other_team_has(long first, long second) {
  ADD(is_combining, 1);
  AWAIT(GET(has_reduced));
  return first + second;
}
#pragma omp declare reduction(+ : Patient : omp_out.count = add_once_the_other_team_has(omp_out.count, omp_in.count)) \
    initializer(omp_priv = {0})
#else
/* gcc's own code takes one lock around all such combiners. */
typedef Tally Patient;
static int is_combining = 1, has_reduced;
#endif

static void a_combiner_holds_up_no_other_team(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    Patient total = {0};
#pragma omp parallel num_threads(2) reduction(+ : total)
    total.count++;
    CHECK(total.count == 2);
  } else {
    AWAIT(GET(is_combining));
    CHECK(add_in_a_region(20, 22) == 42);
    ADD(has_reduced, 1);
  }
}

static void nowait_keeps_threadprivate_data(void) { in_each_team(keeping_own_data); }
static void nowait_with_a_lock_in_hand(void) { in_each_team(holding_what_a_task_wants); }
static void tasks_at_the_end_of_a_region(void) { in_each_team(region); }
static void tasks_at_the_end_of_a_loop(void) { in_each_team(loops); }
static void tasks_at_the_end_of_sections(void) { in_each_team(sections); }
static void nowait_with_a_late_mate(void) { in_each_team(late_for_the_loops); }
static void nowait_with_a_blocked_mate(void) { in_each_team(held_up_in_the_loop); }

PARTS(tasks_at_the_end_of_a_region, tasks_at_the_end_of_a_loop, tasks_at_the_end_of_sections, nowait_with_a_late_mate,
      nowait_with_a_blocked_mate, nowait_with_a_lock_in_hand, nowait_keeps_threadprivate_data,
      nowait_loops_of_a_small_team_overlap, a_combiner_may_have_a_reduction, a_combiner_holds_up_no_other_team)
