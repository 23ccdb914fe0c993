/* A team that yields to a busy loop, or spins for a mate that has no core, loses a time slice in every region. So these
 * count the slices that busy loops get while teams run short regions on the same two processors. */
#include "../faults/parts.h"
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <sys/wait.h>

enum { REGIONS = 6000, REGIONS_FOR_A_SLICE = 5 };
/* `times` counts in hundredths of a second, and a slice is about 4 ms. */
#define SLICES_IN_A_TICK 2.5

static pid_t start(void (*work)(int), int argument) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), work(argument), _exit(0);
  return child;
}

static void run_regions(int threads) {
  for (int region = 0; region < REGIONS; region++) {
#pragma omp parallel num_threads(threads)
    spin(1000);
  }
}

static void keep_two_processors(void) {
  cpu_set_t mask;
  CHECK(!sched_getaffinity(0, sizeof mask, &mask));
  for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&mask) > 2; cpu--) CPU_CLR(cpu, &mask);
  CHECK(!sched_setaffinity(0, sizeof mask, &mask));
}

static void loop_for_ever(int steps) {
  while (1) spin(steps);
}

static void count_slices(int busy_loops, int copies, int threads) {
  pid_t loops[2], teams[3];
  struct tms before, after;
  int status;
  keep_two_processors();
  for (int i = 0; i < busy_loops; i++) loops[i] = start(loop_for_ever, 1000);
  for (int i = 0; i < copies; i++) teams[i] = start(run_regions, threads);
  for (int i = 0; i < copies; i++) CHECK(waitpid(teams[i], &status, 0) > 0 && status == 0);
  times(&before);
  for (int i = 0; i < busy_loops; i++) CHECK(!kill(loops[i], SIGKILL) && waitpid(loops[i], &status, 0) > 0);
  times(&after);
  double slices = (double)(after.tms_cutime - before.tms_cutime) * SLICES_IN_A_TICK / busy_loops;
  printf("%.3f slices a region\n", slices / REGIONS);
  fflush(stdout);
  CHECK(slices * REGIONS_FOR_A_SLICE < REGIONS);
}

static void beside_one_busy_loop(void) { count_slices(1, 1, 2); }
static void beside_busy_loops(void) { count_slices(2, 1, 2); }
static void a_crowd_beside_busy_loops(void) { count_slices(2, 1, 8); }
static void copies_beside_busy_loops(void) { count_slices(2, 3, 2); }

/* Each member needs one switch in a region. Waiters that pass a core among themselves make it six. */
static void a_crowd_leaves_its_cores_to_those_with_work(void) {
  enum { THREADS = 8, LONG_REGIONS = 1000, SWITCHES_FOR_A_MEMBER = 4 };
  struct rusage usage;
  keep_two_processors();
  for (int region = 0; region < LONG_REGIONS; region++) {
#pragma omp parallel num_threads(THREADS)
    spin(20000);
    spin(20000);
  }
  CHECK(!getrusage(RUSAGE_SELF, &usage));
  long switches = (usage.ru_nvcsw + usage.ru_nivcsw) / LONG_REGIONS;
  printf("%ld switches a region\n", switches);
  fflush(stdout);
  CHECK(switches < (long)THREADS * SWITCHES_FOR_A_MEMBER);
}

PARTS(beside_one_busy_loop, beside_busy_loops, a_crowd_beside_busy_loops, copies_beside_busy_loops,
      a_crowd_leaves_its_cores_to_those_with_work)
