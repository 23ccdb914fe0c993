/* What the hardware allows two threads, with no runtime: one cache line, plain loads and stores. */
#define _GNU_SOURCE
#include "harness.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static _Alignas(128) atomic_long reached[2];
static _Alignas(128) int takes_turns;
static cpu_set_t allowed;

static void play(int me, long count) {
  cpu_set_t own;
  CPU_ZERO(&own);
  for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &allowed) && seen++ == me) CPU_SET(cpu, &own);
  expect(!sched_setaffinity(0, sizeof own, &own));
  int answers = takes_turns && me == 1;
  for (long round = 1; round <= count; round++) {
    if (!answers) atomic_store_explicit(&reached[me], round, memory_order_release);
    while (atomic_load_explicit(&reached[!me], memory_order_acquire) < round) {}
    if (answers) atomic_store_explicit(&reached[me], round, memory_order_release);
  }
}

static void *second(void *count) { return play(1, *(long *)count), NULL; }

static void barrier(long count) {
  pthread_t thread;
  reached[0] = reached[1] = 0;
  if (!CPU_COUNT(&allowed)) sched_getaffinity(0, sizeof allowed, &allowed);
  expect(!pthread_create(&thread, NULL, second, &count));
  play(0, count);
  pthread_join(thread, NULL);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

static void parallel(long count) { takes_turns = 1, barrier(count); }

ROWS(TIMED(sync, barrier), TIMED(sync, parallel))
