/* For the programs that are profiled. Each one in corpus/ has one fault, on the line that ends with its name, and none
   if it is built with -DFIXED, which follows the finding's advice. */
#include <time.h>

static inline double cpu_microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Computes for the same CPU time on any machine, however busy. */
__attribute__((unused, noinline)) static void work(double microseconds) {
  for (double end = cpu_microseconds() + microseconds; cpu_microseconds() < end;) {}
}

#ifdef FIXED
#define SCHEDULE dynamic
#else
#define SCHEDULE static
#endif
