/* One planted fault for each argument. */
#include "../check.h"
#include <signal.h>
#include <sys/wait.h>

static void work(long steps) {
  for (volatile long step = 0; step < steps * 100; step++) {}
}

static void balanced(void) {
#pragma omp parallel num_threads(2) /* balanced */
  usleep(10000);
}

static void imbalance(void) {
#pragma omp parallel for num_threads(2) schedule(static) /* imbalance */
  for (int i = 0; i < 40; i++) usleep(i < 20 ? 100 : 15000);
}

static void hot_lock(void) {
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 200; i++) {
#pragma omp critical /* hot_lock */
    usleep(1500);
  }
}

static void fine_tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 2000000; i++) {
#pragma omp task /* fine_tasks */
    work(0);
  }
}

static void lock_cycle(void) {
  omp_lock_t locks[2];
  omp_init_lock(&locks[0]), omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(2)
  {
    omp_set_lock(&locks[omp_get_thread_num()]);
#pragma omp barrier
    omp_set_lock(&locks[!omp_get_thread_num()]); /* lock_cycle */
    work(1);
  }
}

static void missed_barrier(void) {
#pragma omp parallel num_threads(3)
  if (omp_get_thread_num() != 1) {
#pragma omp barrier /* missed_barrier */
    work(1);
  }
}

int main(int argc, char **argv) {
  const char *fault = argc > 1 ? argv[1] : "";
  balanced();
  puts("started"), fflush(stdout);
  if (!strcmp(fault, "imbalance")) imbalance();
  if (!strcmp(fault, "hot_lock")) hot_lock();
  if (!strcmp(fault, "fine_tasks")) fine_tasks();
  if (!strcmp(fault, "serial_part")) usleep(300000);
  if (!strcmp(fault, "lock_cycle")) lock_cycle();
  if (!strcmp(fault, "missed_barrier")) missed_barrier();
  if (!strcmp(fault, "crash")) raise(SIGSEGV);
  if (!strcmp(fault, "fork") && fork()) wait(NULL);
  if (!strcmp(fault, "sleep")) pause();
  balanced();
  return strcmp(fault, "status") ? 0 : 7;
}
