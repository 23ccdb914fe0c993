/* Tasks with dependences. */
#include "random.h"

enum { CELLS = 4 };

/* Makes a task that changes `cells`, and makes the same change to `serial` at once. */
static void add_node(Scope scope, Seed *cells, Seed *serial) {
  int from = choose(scope, "from", CELLS), to = choose(scope, "to", CELLS), priority = choose(scope, "priority", 3);
  Seed read = serial[from];
  switch (choose(scope, "node", 8)) {
  case 0:
  case 1:
    serial[to] += scope.seed;
#pragma omp task depend(mutexinoutset : cells[to]) priority(priority)
    {
      Seed old = cells[to];
      jitter();
      cells[to] = old + scope.seed;
    }
    break;
  case 2:
#pragma omp task depend(in : cells[from]) priority(priority)
    {
      run_piece(scope);
      EXPECT(cells[from] == read, "a reader sees the wrong writer");
    }
    break;
  case 3:
    if (choose(scope, "waits", 4)) break;
#pragma omp taskwait depend(in : cells[from])
    EXPECT(cells[from] == read, "taskwait ends before its dependence");
    break;
  default:
    serial[to] = mix(serial[to], read);
#pragma omp task depend(in : cells[from]) depend(inout : cells[to]) if (choose(scope, "deferred", 8)) priority(priority)
    {
      Seed value = mix(cells[to], cells[from]);
      run_piece(scope);
      cells[to] = value;
    }
  }
}

void dependence_graph(Scope scope) {
  Seed cells[CELLS] = {1, 2, 3, 4}, serial[CELLS] = {1, 2, 3, 4};
  int count = choose(scope, "count", choose(scope, "flood", 40) ? 14 : 900);
  for (int i = 0; i < count; i++) add_node(inside(scope, i), cells, serial);
#pragma omp taskwait
  EXPECT(!memcmp(cells, serial, sizeof cells), "a graph differs from its serial result");
}

static void run_leg(Scope scope, int left, int *baton) {
  if (left == 0) return;
  Scope next = beside(scope, 0);
#pragma omp task depend(out : *baton) priority(choose(scope, "priority", 2))
  EXPECT((*baton)-- == left, "a relay is out of order");
#pragma omp task depend(in : *baton)
  run_leg(next, left - 1, baton);
}

/* Each task starts the next and ends, so the runtime need not keep it. */
void relay(Scope scope, int steps) {
  int baton = steps;
#pragma omp taskgroup
  run_leg(scope, steps, &baton);
  EXPECT(baton == 0, "a taskgroup ends before its relay");
}
