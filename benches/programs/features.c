/* The less common constructs and routines. */
#include "harness.h"

static long total, prefix[64];
static char cells[8];
static omp_depend_t object;

BY_ONE(priority, OMP(omp task priority(round % 4)) NOTHING;)
BY_ONE(mutexinoutset, OMP(omp task depend(mutexinoutset : cells[round % 8])) NOTHING;)
BY_ONE(taskwait_depend, OMP(omp task depend(out : total)) total++; OMP(omp taskwait depend(in : total)))
BY_ONE(through_object, OMP(omp task depend(depobj : object)) total++;)
BY_ONE(counted_taskloop, OMP(omp taskloop num_tasks(50)) for (int i = 0; i < 128; i++) NOTHING;)
BY_ONE(task_reduction, OMP(omp taskloop reduction(+ : total) num_tasks(16)) for (int i = 0; i < 64; i++) total += i;)
IN_TEAM(taskyield, OMP(omp task) NOTHING; OMP(omp taskyield))
IN_TEAM(task_modifier, OMP(omp for reduction(task, + : total)) for (int i = 0; i < 8; i++) {
  OMP(omp task in_reduction(+ : total)) total++;
})
IN_TEAM(scan, OMP(omp for reduction(inscan, + : total)) for (int i = 0; i < 64; i++) {
  total += i;
  OMP(omp scan inclusive(total))
  prefix[i] = total;
})
IN_TEAM(sections, OMP(omp sections) { OMP(omp section) NOTHING; OMP(omp section) NOTHING; })
IN_TEAM(allocate, void *block = omp_alloc(200, omp_default_mem_alloc); expect(block != NULL);
        omp_free(block, omp_default_mem_alloc);)
IN_TEAM(queries, expect(omp_get_level() == 1 && omp_get_max_threads() > 0 && omp_get_team_size(1) > 0);)

static void depobj(long count) {
#pragma omp depobj(object) depend(inout : total)
  through_object(count);
#pragma omp depobj(object) destroy
}

static void detach(long count) {
#pragma omp parallel
#pragma omp single
  REPEAT {
    omp_event_handle_t event;
#pragma omp task detach(event)
    omp_fulfill_event(event);
    if (round % 16 == 15) {
#pragma omp taskwait
    }
  }
}

static void cancel(long count) {
  REPEAT {
#pragma omp parallel
    {
#pragma omp cancel parallel if (omp_get_thread_num() == 0)
#pragma omp barrier
    }
  }
}

static void doacross(long count) {
#pragma omp parallel for ordered(2) schedule(static, 1)
  for (long row = 0; row < count; row++)
    for (int column = 0; column < 100; column++) {
#pragma omp ordered depend(sink : row - 1, column)
      NOTHING;
#pragma omp ordered depend(source)
    }
}

static void teams(long count) {
  REPEAT {
#pragma omp teams distribute parallel for num_teams(2) thread_limit(1)
    for (int i = 0; i < 16; i++) work(100);
  }
}

static void target(long count) {
  REPEAT {
#pragma omp target parallel for
    for (int i = 0; i < 16; i++) NOTHING;
  }
}

static void bound(long count) {
  REPEAT {
#pragma omp parallel proc_bind(spread)
    NOTHING;
  }
}

ROWS(TIMED(task, priority), TIMED(task, detach), TIMED(task, mutexinoutset), TIMED(task, depobj),
     TIMED(task, taskwait_depend), TIMED(task, taskyield), TIMED(task, counted_taskloop), TIMED(task, task_reduction),
     TIMED(task, task_modifier), TIMED(team, scan), TIMED(team, sections), TIMED(team, cancel), TIMED(team, doacross),
     TIMED(team, teams), TIMED(team, target), TIMED(team, bound), TIMED(routine, allocate), TIMED(routine, queries))
