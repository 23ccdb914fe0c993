/* A job that takes 0.2 s divided by its threads, asleep, so that a busy machine does not change which setting wins.
   With as many threads as its second argument says, it does what the first one names. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void leave_a_daemon(void) {
  if (fork() != 0) return;
  setsid();
  if (fork() != 0) _exit(0);
  for (;;) pause();
}

static void deadlock(void) {
  omp_lock_t locks[2];
  omp_init_lock(&locks[0]), omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(2)
  {
    omp_set_lock(&locks[omp_get_thread_num()]);
#pragma omp barrier
    omp_set_lock(&locks[1 - omp_get_thread_num()]); /* deadlock */
  }
}

int main(int argc, char **argv) {
  const char *mood = argc > 2 && atoi(argv[2]) == omp_get_max_threads() ? argv[1] : "calm";
  double began = omp_get_wtime();
  if (!strcmp(mood, "crash")) fputs("giving up\n", stderr), abort();
  if (!strcmp(mood, "hang")) leave_a_daemon(), deadlock();
  if (!strcmp(mood, "spin"))
    for (volatile int forever = 1; forever;) {}
  int sum = 0;
  if (strcmp(mood, "cheat") != 0) {
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 4; i++) usleep(50000), sum += i;
  }
  printf("process %d: sum=%d in %.1f s\n", getpid(), sum, omp_get_wtime() - began);
  return 0;
}
