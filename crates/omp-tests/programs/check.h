/* What the test programs share. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OMP(...) PRAGMA(omp __VA_ARGS__)
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define ADD(variable, amount) __atomic_add_fetch(&(variable), amount, __ATOMIC_SEQ_CST)
#define GET(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
/* A condition that never comes hangs the program, and the harness ends it. */
#define AWAIT(condition) while (!(condition)) sched_yield()

__attribute__((noreturn)) static inline void fail(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: %s\n", file, line, condition);
  _exit(1);
}

/* The threads that run a region which asks for `wanted`. */
static inline int threads_in_region(int wanted) {
  int threads = 0;
  (void)wanted;
#ifdef _OPENMP
#pragma omp parallel num_threads(wanted)
#endif
  ADD(threads, 1);
  return threads;
}

/* A figure from /proc/self/status, such as "Threads" or "VmHWM" (in kB). */
static inline long process_status(const char *key) {
  static char text[8192];
  FILE *file = fopen("/proc/self/status", "r");
  CHECK(file);
  text[fread(text, 1, sizeof text - 1, file)] = 0;
  fclose(file);
  return strtol(strstr(text, key) + strlen(key) + 1, NULL, 10);
}
