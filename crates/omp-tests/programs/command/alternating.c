/* Two short regions take turns for ever, each from a caller of its own. The primary thread mostly waits in them. */
#include "../check.h"
#include "work.h"

static volatile int sink;

__attribute__((noinline)) static void first(void) {
#pragma omp parallel num_threads(2)
  work(omp_get_thread_num() ? 300 : 100);
  sink = 1;
}

__attribute__((noinline)) static void second(void) {
#pragma omp parallel num_threads(2)
  work(omp_get_thread_num() ? 310 : 110);
  sink = 2;
}

__attribute__((noinline)) static void call_first(void) { first(), sink = 3; }
__attribute__((noinline)) static void call_second(void) { second(), sink = 4; }

int main(void) {
  call_first();
  puts("started"), fflush(stdout);
  for (;;) call_second(), call_first();
}
