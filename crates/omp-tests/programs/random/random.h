/* A random program is a tree of pieces that a seed chooses. Each piece uses a few constructs, checks their result, and
 * runs further pieces inside them. So every construct comes to lie inside every other that may hold it. */
#include "../check.h"

typedef unsigned long Seed;

/* Where a piece runs. */
typedef struct {
  Seed seed;
  /* How many levels of pieces may still follow. */
  int depth;
  /* The workers that are busy under the same thread limit. */
  int *busy_workers;
} Scope;

enum { LARGEST_TEAM = 12, LARGEST_INNER_TEAM = 6, MOST_APPLICATION_THREADS = 3, LONGEST_SHAPED_LOOP = 160 };

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define EXPECT(condition, fault) ((condition) ? (void)0 : report(fault, __FILE__, __LINE__))

static inline Seed mix(Seed seed, Seed salt) {
  seed = (seed + salt + 1) * 0x9e3779b97f4a7c15UL;
  return (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9UL >> 3;
}

/* A number below `count`. The same scope and question give the same answer on every thread. */
static inline int choose(Scope scope, const char *question, int count) {
  Seed seed = scope.seed;
  while (*question) seed = seed * 31 + (unsigned char)*question++;
  return (int)(mix(seed, 0) % (Seed)count);
}

/* The scope of the `number`th of several things on the same level. */
static inline Scope beside(Scope scope, int number) {
  scope.seed = mix(scope.seed, (Seed)number);
  return scope;
}

/* The scope of the `number`th thing inside a piece. Only the first few go deep, which keeps the tree small. */
static inline Scope inside(Scope scope, int number) {
  scope = beside(scope, number);
  scope.depth = number < 3 ? scope.depth - 1 : 0;
  return scope;
}

static inline void spin(int steps) {
  for (volatile int step = 0; step < steps; step = step + 1) {}
}

/* main.c */
enum Feature {
  DETACH = 1,
  CANCEL = 2,
  SPREAD = 4,
  LATE_MATES = 8,
  RELAYS = 16,
  BOUNDS = 32,
  TEAMS = 64,
  SERIAL_TASKS = 128,
};
int uses(enum Feature feature);
__attribute__((noreturn)) void report(const char *fault, const char *file, int line);
void jitter(void);

/* bounds.c */
void count_inner_workers(int change);
void check_bounds(void);

/* pieces.c */
void run_piece(Scope scope);

/* events.c */
void start_outsider(void);
void detached_families(Scope scope);

/* graphs.c */
void dependence_graph(Scope scope);
void relay(Scope scope, int steps);

/* regions.c */
void region(Scope scope);
void cancelled_region(Scope scope);
void outermost_regions(Scope scope);

/* steps.c: what all members of a team do together. By the region's end, `actual` must have reached `expected`. */
typedef struct {
  Seed actual, expected;
  int passed;
  unsigned char owners[LONGEST_SHAPED_LOOP];
} Step;
void expect_in_the_end(Step *step, Seed value);
int choose_loop(Scope scope);
void run_step(Step *step, Scope scope);

/* promises.c */
void constructs_without_scheduling_points(Step *step, Scope scope);
void fulfilment_under_a_guard(Scope scope);
void nowait_with_a_slow_mate(Step *step, Scope scope);
void chunks_of_a_schedule(Step *step, Scope scope);

/* spread.c */
void employ_idle_mates(Scope scope);
