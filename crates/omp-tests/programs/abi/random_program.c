/* Seeded random nests of regions, loops, tasks, dependences, locks and cancellation, against their serial results.
 * Usage: random_program FIRST_SEED COUNT */
#include "../check.h"

typedef unsigned long Seed;
static omp_lock_t locks[4];

static Seed mix(Seed seed, Seed salt) {
  seed = (seed + salt + 1) * 0x9e3779b97f4a7c15UL;
  return (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9UL >> 3;
}

/* Delays do not follow the seed, so each run meets other interleavings. */
static void jitter(void) {
  unsigned roll = (unsigned long)(omp_get_wtime() * 1e9) * 2654435761U >> 12 & 2047;
  if (roll < 40) sched_yield();
  if (roll == 99) usleep(3000);
}

static Seed program(Seed seed, int depth, int on);

/* The constructs that a whole team meets. */
static void share(Seed seed, int depth, int on, Seed *total, Seed *sequence) {
  int count = mix(seed, 1) % 9, many = mix(seed, 2) % 3000;
  omp_set_schedule((omp_sched_t)(1 + mix(seed, 3) % 4), mix(seed, 4) % 4);
  switch (seed % 6) {
  case 0:
#pragma omp for schedule(runtime) nowait
    for (int i = 0; i < count; i++) ADD(*total, program(mix(seed, i), depth - 1, on));
    break;
  case 1:
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < many; i++) ADD(*total, program(mix(seed, i), i % 500 == 499 ? depth - 1 : -1, on));
    break;
  case 2:
#pragma omp for schedule(runtime) ordered
    for (int i = 0; i < count; i++) {
      Seed value = program(mix(seed, i), depth - 1, on);
#pragma omp ordered
      *sequence = mix(*sequence, value);
    }
    break;
  case 3:
#pragma omp for schedule(runtime) ordered(1)
    for (int i = 0; i < count * 4; i++) {
#pragma omp ordered depend(sink : i - 1)
      jitter(), *sequence = mix(*sequence, i);
#pragma omp ordered depend(source)
    }
    break;
  case 4:
#pragma omp single nowait
    for (int i = 0; i < count; i++) {
#pragma omp task if (on)
      ADD(*total, program(mix(seed, i), depth - 1, on));
    }
    break;
  default:
    jitter();
#pragma omp barrier
  }
}

static Seed graph(Seed seed, int depth, int on) {
  Seed cells[4] = {1, 2, 3, 4};
  for (int i = 0, count = mix(seed, 5) % (seed % 50 ? 12 : 900); i < count; i++) {
    Seed roll = mix(seed, i), *from = &cells[roll % 4], *to = &cells[roll / 4 % 4];
    if (roll / 16 % 4) {
#pragma omp task depend(in : *from) depend(inout : *to) if (on && roll / 64 % 8) priority(roll / 512 % 2)
      *to = mix(*to, *from + program(roll, i < 3 ? depth - 1 : 0, on));
    } else {
#pragma omp task depend(mutexinoutset : *to) if (on)
      {
        Seed old = *to;
        jitter();
        *to = old + roll;
      }
    }
  }
#pragma omp taskwait
  return cells[0] ^ cells[1] ^ cells[2] ^ cells[3];
}

static Seed program(Seed seed, int depth, int on) {
  if (depth < 0) return seed;
  jitter();
  if (depth == 0) return seed;
  Seed total = 0, sequence = 0, members = 0;
  int threads = on ? mix(seed, 6) % (omp_get_level() ? 3 : 19) + 1 : 1;
  switch (mix(seed, 7) % 8) {
  case 0:
  case 1:
  case 2:
#pragma omp parallel num_threads(threads) reduction(+ : members)
    for (int step = 0; step < 4; step++) share(mix(seed, 10 + step), depth, on, &total, &sequence), members++;
    CHECK(members == 4 || members == 4UL * threads);
    break;
  case 3:
#pragma omp taskgroup task_reduction(+ : total)
    for (int i = 0; i < 3; i++) {
#pragma omp task in_reduction(+ : total) if (on) final(i == 2)
      total += program(mix(seed, i), depth - 1, on);
    }
    break;
  case 4:
#pragma omp taskloop shared(total) if (on) grainsize(1 + seed % 3)
    for (int i = 0; i < 20; i++) {
      Seed value = program(mix(seed, i), i % 4 ? 0 : depth - 1, on);
      omp_set_lock(&locks[seed % 4]);
      jitter(), total += value;
      omp_unset_lock(&locks[seed % 4]);
    }
    break;
  case 5:
    /* What a cancelled region has done is not defined, but it ends, and its team works afterwards. */
#pragma omp parallel num_threads(threads)
    for (int step = 0; step < 4; step++) {
#pragma omp for schedule(dynamic)
      for (int i = 0; i < 50; i++) {
#pragma omp task
        jitter();
#pragma omp cancel for if (mix(seed, i + step) % 60 == 0)
      }
#pragma omp cancel parallel if (mix(seed, step + omp_get_thread_num()) % 9 == 0)
    }
    break;
  default:
    return graph(seed, depth, on);
  }
  return total ^ sequence;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  for (int i = 0; i < 4; i++) omp_init_lock(&locks[i]);
  omp_set_max_active_levels(2);
  for (Seed seed = strtoul(argv[1], NULL, 10), end = seed + strtoul(argv[2], NULL, 10); seed < end; seed++) {
    Seed expected = program(seed, 4, 0), result = 0;
#pragma omp parallel num_threads(1 + seed % 3)
#pragma omp single
    result = program(seed, 4, 1);
    if (result != expected) return fprintf(stderr, "seed %lu gives a wrong result\n", seed), 1;
  }
}
