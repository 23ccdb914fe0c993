/* Signals end no wait and change no errno, the runtime installs no handler, and idle threads sleep. */
#include "../check.h"
#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

static void nothing(int signal) { (void)signal; }

int main(void) {
  CHECK(threads_in_region(3) == 3);
  clock_t before = clock();
  sleep(1);
  CHECK(clock() - before < CLOCKS_PER_SEC / 50);
  for (int signal = 1; signal < 32; signal++) {
    struct sigaction action;
    CHECK(!sigaction(signal, NULL, &action) && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
  }

  sigaction(SIGALRM, &(struct sigaction){.sa_handler = nothing}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  int step = 0;
#pragma omp parallel num_threads(3)
  {
    volatile int *error = &errno;
    if (omp_get_thread_num() == 2) {
      for (int nap = 0; nap < 100; nap++) usleep(1000);
      step = 1;
    }
    *error = 77;
#pragma omp barrier
    CHECK(*error == 77 && step == 1);
#pragma omp critical
    {
      CHECK(*error == 77);
      for (int nap = 0; nap < 30; nap++) usleep(1000);
    }
  }
}
