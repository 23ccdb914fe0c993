/* What a whole process costs. Times are in microseconds and memory in KiB. */
#include "harness.h"
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static void regions(int count, long steps) {
  for (int region = 0; region < count; region++) {
#pragma omp parallel for
    for (int i = 0; i < 64; i++) work(steps);
  }
}

/* Runs copies of this program side by side, each with `job` as its argument. */
static double copies(int count, char *job) {
  char *arguments[] = {"/proc/self/exe", job, NULL};
  double start = now();
  pid_t child;
  for (int copy = 0; copy < count; copy++) expect(!posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ));
  for (int status; wait(&status) > 0;) expect(status == 0);
  return (now() - start) * 1e6;
}

static double start_and_exit(void) {
  double sum = 0;
  for (int run = 0; run < 20; run++) sum += copies(1, "short");
  return sum / 20;
}

/* The time for each region over the first 100 ms. */
static double first_regions(void) {
  double start = now(), count = 0;
  for (; now() - start < 0.1; count++) regions(1, 50);
  return 1e5 / count;
}

static double resident(void) {
  char line[256];
  regions(100, 1);
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status))
    if (!strncmp(line, "VmRSS:", 6)) return strtod(line + 6, NULL);
  exit(1);
}

static double idle_cpu(void) {
  regions(100, 1);
  double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
  usleep(300000);
  return (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start) * 1e6;
}

/* The time for each of so many processes on the same cores. */
static double alone(void) { return copies(1, "long"); }
static double two_at_once(void) { return copies(2, "long") / 2; }
static double eight_at_once(void) { return copies(8, "long") / 8; }

static const struct row rows[] = {
    MEASURED(start, start_and_exit), MEASURED(start, first_regions), MEASURED(rest, resident),
    MEASURED(rest, idle_cpu),        MEASURED(busy, alone),          MEASURED(busy, two_at_once),
    MEASURED(busy, eight_at_once),
};

int main(int argc, char **argv) {
  const char *wanted = argc > 1 ? argv[1] : NULL;
  if (wanted && !strcmp(wanted, "short")) regions(1, 1);
  if (wanted && !strcmp(wanted, "long")) regions(400, 3000);
  return run(rows, sizeof rows / sizeof *rows, wanted);
}
