/* A producer of tasks with dependences goes on while team mates are idle, within a bound in bytes. */
#include "parts.h"

enum { CHAINS = 12, STEPS = 4000 };
static int steps_done[CHAINS], last_chain_has_begun;

/* Steps are slow until the last chain begins. The first chain must be far from its end by then. */
static void step(int chain, int number) {
  CHECK(GET(steps_done[chain]) == number);
  if (chain == CHAINS - 1 && number == 0) {
    CHECK(GET(steps_done[0]) < STEPS / 2);
    ADD(last_chain_has_begun, 1);
  }
  if (!GET(last_chain_has_begun)) usleep(2000);
  ADD(steps_done[chain], 1);
}

static void make_chains(void) {
  for (int chain = 0; chain < CHAINS; chain++)
    for (int number = 0; number < STEPS; number++) {
#pragma omp task depend(inout : steps_done[chain])
      step(chain, number);
    }
}

static void chains_run_side_by_side(void) {
#pragma omp parallel num_threads(CHAINS + 1)
#pragma omp single
  make_chains();
  CHECK(last_chain_has_begun);
}

/* Each row trails the one above by a step, and the producer is itself a task. */
static void rows_of_a_wavefront_run_side_by_side(void) {
  static char cells[CHAINS + 1][STEPS + 1];
#pragma omp parallel num_threads(CHAINS + 1)
#pragma omp single
#pragma omp task
  for (int row = 1; row <= CHAINS; row++)
    for (int column = 1; column <= STEPS; column++) {
#pragma omp task depend(in : cells[row - 1][column], cells[row][column - 1]) depend(out : cells[row][column])
      step(row - 1, column - 1);
    }
  CHECK(last_chain_has_begun && !cells[0][0]);
}

/* The first task watches its producer, and ends only after it. It must not look on in vain for long. */
static void a_graph_may_wait_for_its_producer(void) {
  enum { TASKS = 300000, MOST_LOOKS = 150 };
  int made = 0, is_watching = 0, ran = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  {
#pragma omp task depend(out : ran)
    {
      ADD(is_watching, 1);
      for (int seen = 0, looks = 0; seen < TASKS; usleep(10000)) {
        looks = GET(made) == seen ? looks + 1 : 0;
        seen = GET(made);
        CHECK(looks < MOST_LOOKS);
      }
    }
    AWAIT(GET(is_watching));
    for (int task = 0; task < TASKS; task++) {
#pragma omp task depend(inout : ran)
      CHECK(ran++ == task);
      ADD(made, 1);
    }
  }
  CHECK(ran == TASKS);
}

/* One slow chain leaves members idle, but its tasks are large: all of them together would take 1.3 GB. */
static void large_tasks_count_by_their_bytes(void) {
  struct {
    char bytes[64 << 10];
  } cargo;
  int ran = 0, has_made_all = 0;
  memset(&cargo, 1, sizeof cargo);
#pragma omp parallel num_threads(4)
#pragma omp single
  {
    for (int task = 0; task < 20000; task++) {
#pragma omp task depend(inout : ran) firstprivate(cargo)
      {
        if (task < 1000 && !GET(has_made_all)) usleep(1000);
        ran += cargo.bytes[task];
      }
    }
    ADD(has_made_all, 1);
  }
  CHECK(ran == 20000 && process_status("VmHWM") < 200 * 1024);
}

PARTS(chains_run_side_by_side, rows_of_a_wavefront_run_side_by_side, a_graph_may_wait_for_its_producer,
      large_tasks_count_by_their_bytes)
