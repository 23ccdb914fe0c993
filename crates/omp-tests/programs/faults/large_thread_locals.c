/* glibc takes thread-local data out of a thread's stack. Workers still start, and have the whole stack that was asked
 * for. Built with -DMEGABYTES=..., as a program and as a library; runs under OMP_STACKSIZE=4M or the default. */
#include "../check.h"

#ifndef MEGABYTES
#define MEGABYTES 1
#endif

static char table[MEGABYTES << 20];
#pragma omp threadprivate(table)

/* Uses this much stack, a page at a time, so that it cannot step over the guard. */
static int descend(int kilobytes) {
  volatile char page[4000];
  page[0] = 1;
  return kilobytes > 0 ? descend(kilobytes - 4) * page[0] : 1;
}

int main(void) {
  int members = 0, stack_kilobytes = getenv("OMP_STACKSIZE") ? 3800 : 1800;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
  {
    memset(table, 1, sizeof table);
    ADD(members, descend(stack_kilobytes) * ((volatile char *)table)[sizeof table - 1]);
  }
  CHECK(members == 4);
}
