/* Repeats one operation while `perf stat` counts, and prints how often. Without arguments it lists the operations.
 * Usage: counts OPERATION CONTROL_FIFO ACKNOWLEDGEMENT_FIFO */
#include "harness.h"
#include <fcntl.h>
#include <unistd.h>

/* An iteration is long enough that the first member to wake does not finish a loop alone. */
enum { ROUNDS = 20, ITERATIONS_FOR_A_THREAD = 4, STEPS = 20000 };
static int control, acknowledgement;

static void tell_perf(const char *command) {
  char answer[8];
  expect(write(control, command, strlen(command)) > 0 && read(acknowledgement, answer, sizeof answer) > 0);
}

/* Waits first until the other threads are fast asleep, so that nothing of what came before is counted. */
static void start_counting(void) {
  usleep(300000);
  tell_perf("enable\n");
}

static void stop_counting(void) { tell_perf("disable\n"); }

/* Counts ROUNDS of something that all members do, and two barriers around them. */
static void in_one_region(void (*operation)(void)) {
#pragma omp parallel
  {
    operation();
#pragma omp masked
    start_counting();
#pragma omp barrier
    for (int round = 0; round < ROUNDS; round++) operation();
#pragma omp barrier
#pragma omp masked
    stop_counting();
  }
}

static long region(void) {
  for (int round = -1; round < ROUNDS; round++) {
    if (round == 0) start_counting();
#pragma omp parallel
    NOTHING;
  }
  stop_counting();
  return ROUNDS;
}

static void meet(void) {
#pragma omp barrier
}

static long barrier(void) { return in_one_region(meet), ROUNDS; }

/* The producer's nap adds one system call and one context switch to each task. */
static long task_among_sleepers(void) {
  int ran = 0;
#pragma omp parallel
#pragma omp masked
  {
    start_counting();
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp task shared(ran)
      __atomic_add_fetch(&ran, 1, __ATOMIC_RELAXED);
      usleep(30000);
    }
    stop_counting();
  }
  expect(ran == ROUNDS);
  return ROUNDS;
}

static void share_a_loop(void) {
#pragma omp for schedule(nonmonotonic : dynamic)
  for (int i = 0; i < ITERATIONS_FOR_A_THREAD * omp_get_num_threads(); i++) work(STEPS);
}

static long dynamic_loop(void) { return in_one_region(share_a_loop), ROUNDS; }

static void share_a_chain(void) {
  int count = ITERATIONS_FOR_A_THREAD * omp_get_num_threads();
#pragma omp for schedule(dynamic) ordered(1)
  for (int i = 0; i < count; i++) {
#pragma omp ordered depend(sink : i - 1)
    work(STEPS);
#pragma omp ordered depend(source)
  }
}

static long dynamic_doacross(void) { return in_one_region(share_a_chain), ROUNDS; }

/* All other members are asleep on the lock, which then passes through the team once. The last holder stops the count,
 * and until then the others wait on a pipe, so that no barrier is counted. That wait adds one system call and
 * one context switch to each hand-over. */
static long lock_hand_over(void) {
  omp_lock_t lock;
  int holders = 0, ends[2];
  omp_init_lock(&lock);
  expect(!pipe(ends));
#pragma omp parallel
  {
    int is_first = omp_get_thread_num() == 0;
    if (is_first) omp_set_lock(&lock);
#pragma omp barrier
    if (is_first) start_counting();
    else omp_set_lock(&lock);
    if (++holders == omp_get_num_threads()) stop_counting(), close(ends[1]);
    omp_unset_lock(&lock);
    char nothing;
    expect(read(ends[0], &nothing, 1) == 0);
  }
  return holders - 1;
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    long (*repeat)(void);
  } operations[] = {
      {"region", region},
      {"barrier", barrier},
      {"task_among_sleepers", task_among_sleepers},
      {"dynamic_loop", dynamic_loop},
      {"dynamic_doacross", dynamic_doacross},
      {"lock_hand_over", lock_hand_over},
  };
  if (argc == 4) control = open(argv[2], O_WRONLY), acknowledgement = open(argv[3], O_RDONLY);
  for (size_t index = 0; index < sizeof operations / sizeof *operations; index++) {
    if (argc != 4) puts(operations[index].name);
    else if (!strcmp(argv[1], operations[index].name)) printf("%ld\n", operations[index].repeat());
  }
}
