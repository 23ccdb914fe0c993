/* Brings each thread to a known point, prints what it is there as the API tells it, and traps. */
#include "../check.h"
#include <signal.h>

static int arrived;

__attribute__((noinline)) static void stand(int all) {
  printf("LWP %d %d %d %d\n", gettid(), omp_get_thread_num(), omp_get_num_threads(), omp_get_level());
  fflush(stdout);
  if (ADD(arrived, 1) == all) raise(SIGTRAP), _exit(0);
  for (;;) pause();
}

int main(int argc, char **argv) {
  omp_set_max_active_levels(2);
  omp_set_schedule(omp_sched_guided, 5);
  int wide = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 3;
#pragma omp parallel num_threads(2) /* outer */
  if (omp_get_thread_num() == 0) {
#pragma omp task if (0) /* task */
#pragma omp task if (0)
    stand(wide + 1);
  } else {
#pragma omp parallel num_threads(wide) /* inner */
    stand(wide + 1);
  }
}
