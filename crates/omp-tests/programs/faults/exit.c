/* OpenMP works before and after main, and no way of ending hangs or crashes. */
#include "../check.h"
#include <pthread.h>
#include <sys/wait.h>

static void region(void) { CHECK(threads_in_region(3) == 3); }
static void at_thread_end(void *unused) { (void)unused, region(); }
__attribute__((constructor)) static void before(void) { region(), atexit(region); }
__attribute__((destructor)) static void after(void) { CHECK(threads_in_region(2) >= 1); }

static void *forever(void *unused) {
  for (;;) region();
  return unused;
}

static void *with_destructor(void *key) { return region(), pthread_setspecific(*(pthread_key_t *)key, key), NULL; }

static void end_in_way(int way) {
  pthread_t other;
  omp_set_max_active_levels(4);
  if (way == 0 && !pthread_create(&other, NULL, forever, NULL)) usleep(2000), exit(10);
#pragma omp parallel num_threads(4)
  {
    if (omp_get_thread_num() == way - 1) exit(10 + way);
#pragma omp single
#pragma omp task
    if (way == 5) exit(15);
    AWAIT(0);
  }
}

int main(void) {
  pthread_t other;
  pthread_key_t key;
  CHECK(!pthread_key_create(&key, at_thread_end) && !pthread_create(&other, NULL, with_destructor, &key));
  pthread_join(other, NULL);
  for (int round = 0; round < 30; round++) {
    int status;
    pid_t child = fork();
    if (!child) end_in_way(round % 6);
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 10 + round % 6);
  }
}
