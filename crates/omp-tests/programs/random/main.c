/* Runs the random programs of random.h.
 *
 * Usage: random [--first SEED] [--count PROGRAMS | --seconds SECONDS] [--keep FOLDER] [--without FEATURE]...
 *
 * A seed fixes the program, but not how its threads interleave. --without narrows a fault down, and leaves out what
 * another runtime lacks. OMP_CANCELLATION, OMP_MAX_TASK_PRIORITY and OMP_THREAD_LIMIT may have any value.
 *
 * A program that fails, hangs or crashes leaves its core file and its `ferromp inspect` report in the folder, which is
 * the current one unless --keep names another. That takes `gcore` and `ferromp` on the PATH. */
#include "random.h"
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* A program takes milliseconds. One that has not ended after this many seconds hangs. */
enum { PATIENCE = 60 };

static const char *const feature_names[] = {"detach", "cancel", "spread", "late-mates",
                                            "relays", "bounds", "teams",  "serial-tasks"};
static unsigned left_out;
static Seed current_seed;
static const char *evidence_folder = ".";

int uses(enum Feature feature) { return !(left_out & feature); }

static void keep_evidence(void) {
  static const char script[] = "kill -STOP $PPID; mkdir -p -- \"$0\" && cd -- \"$0\" && "
                               "{ ferromp inspect $PPID >seed-$1.txt 2>&1; gcore -o seed-$1.core $PPID >/dev/null 2>&1; "
                               "echo \"see $PWD/seed-$1.*\" >&2; }; kill -CONT $PPID";
  char seed[24];
  (void)snprintf(seed, sizeof seed, "%lu", GET(current_seed));
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  /* `fork` would run handlers that need locks, which the failed program may hold. */
  pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) execl("/bin/sh", "sh", "-c", script, evidence_folder, seed, NULL), _exit(1);
  waitpid(child, NULL, 0);
}

void report(const char *fault, const char *file, int line) {
  static int reports;
  while (ADD(reports, 1) > 1) pause();
  dprintf(STDERR_FILENO, "seed %lu: %s (%s:%d)\n", GET(current_seed), fault, file, line);
  keep_evidence();
  _exit(1);
}

static void report_signal(int signal) { EXPECT(0, signal == SIGALRM ? "the program hangs" : "the program crashes"); }

/* Delays do not follow the seed, so each run meets other interleavings. */
void jitter(void) {
  static __thread Seed state;
  state = mix(state ? state : (Seed)(omp_get_wtime() * 1e9), 0);
  Seed roll = state % 4096;
  if (roll == 0) usleep(3000);
  else if (roll < 40) sched_yield();
  else if (roll < 400) spin((int)roll);
}

static void *run_application_thread(void *seed) {
  int busy_workers = 0;
  Scope scope = {*(Seed *)seed, 4, &busy_workers};
  omp_set_max_active_levels(1 + choose(scope, "levels", 3));
  outermost_regions(scope);
  return NULL;
}

static void run_program(Seed seed) {
  pthread_t threads[MOST_APPLICATION_THREADS];
  Seed seeds[MOST_APPLICATION_THREADS];
  int count = seed % 4 ? 1 : 2 + (int)(seed / 4 % (MOST_APPLICATION_THREADS - 1));
  for (int i = 0; i < count; i++) seeds[i] = mix(mix(seed, 0), (Seed)i);
  for (int i = 1; i < count; i++) CHECK(!pthread_create(&threads[i], NULL, run_application_thread, &seeds[i]));
  run_application_thread(&seeds[0]);
  for (int i = 1; i < count; i++) CHECK(!pthread_join(threads[i], NULL));
}

static unsigned feature_named(const char *name) {
  for (int feature = 0; feature < COUNT_OF(feature_names); feature++)
    if (!strcmp(name, feature_names[feature])) return 1U << feature;
  fail(__FILE__, __LINE__, "there is no such feature");
}

int main(int argc, char **argv) {
  Seed first = 0, count = ULONG_MAX, done = 0;
  double seconds = 1e9;
  CHECK(argc % 2 == 1);
  for (char **option = argv + 1; *option; option += 2) {
    if (!strcmp(*option, "--first")) first = strtoul(option[1], NULL, 10);
    else if (!strcmp(*option, "--count")) count = strtoul(option[1], NULL, 10);
    else if (!strcmp(*option, "--seconds")) seconds = strtod(option[1], NULL);
    else if (!strcmp(*option, "--keep")) evidence_folder = option[1];
    else if (!strcmp(*option, "--without")) left_out |= feature_named(option[1]);
    else fail(__FILE__, __LINE__, "there is no such option");
  }
  const int signals[] = {SIGALRM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
  for (int i = 0; i < COUNT_OF(signals); i++) signal(signals[i], report_signal);
  start_outsider();
  for (double start = omp_get_wtime(); done < count && omp_get_wtime() - start < seconds; done++) {
    __atomic_store_n(&current_seed, first + done, __ATOMIC_SEQ_CST);
    alarm(PATIENCE);
    run_program(first + done);
    if (uses(BOUNDS)) check_bounds();
  }
  printf("%lu programs passed, in %ld MB and %ld threads\n", done, process_status("VmHWM") / 1024,
         process_status("Threads"));
}
