/* Prints the number of each SIGUSR1 and SIGUSR2 that it gets, until SIGTERM comes. */
#include <signal.h>
#include <stdio.h>

static int is_ignored(int number) {
  struct sigaction action;
  return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int main(void) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  sigaddset(&wanted, SIGUSR2);
  sigaddset(&wanted, SIGTERM);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  setvbuf(stdout, NULL, _IOLBF, 0);
  printf("ignores SIGHUP %d, SIGPIPE %d\n", is_ignored(SIGHUP), is_ignored(SIGPIPE));
  for (int number; sigwait(&wanted, &number) == 0 && number != SIGTERM;) printf("%d\n", number);
}
