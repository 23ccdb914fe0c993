/* The less common constructs and routines. */
#include "harness.h"

static long total, prefix[64];
static char cells[8];
static long double wide;
static omp_depend_t object;
static omp_allocator_handle_t allocator;

BY_ONE(priority, OMP(omp task priority(round % 4)) NOTHING;)
BY_ONE(mutexinoutset, OMP(omp task depend(mutexinoutset : cells[round % 8])) NOTHING;)
BY_ONE(taskwait_depend, OMP(omp task depend(out : total)) total++; OMP(omp taskwait depend(in : total)))
BY_ONE(taskwait_nowait, OMP(omp task depend(out : total)) total++; OMP(omp taskwait depend(in : total) nowait))
BY_ONE(inoutset, if (round % 5) { OMP(omp task depend(inoutset : total)) NOTHING; }
                 else { OMP(omp task depend(in : total)) NOTHING; })
BY_ONE(all_memory, if (round % 5) { OMP(omp task depend(inout : cells[round % 8])) NOTHING; }
                   else { OMP(omp task depend(inout : omp_all_memory)) NOTHING; })
BY_ONE(affinity, OMP(omp task affinity(cells[0 : 8])) NOTHING;)
BY_ONE(strict_taskloop, OMP(omp taskloop grainsize(strict : 3)) for (int i = 0; i < 128; i++) NOTHING;)
BY_ONE(target_nowait, OMP(omp target nowait depend(inout : total)) NOTHING;)
BY_ONE(taskgroup, OMP(omp taskgroup) for (int i = 0; i < 16; i++) { OMP(omp task) { OMP(omp cancel taskgroup) } })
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
IN_TEAM(scope, OMP(omp scope reduction(+ : total)) total++;)
IN_TEAM(atomic, OMP(omp atomic) wide += 1;)
IN_TEAM(loop, OMP(omp for schedule(dynamic)) for (int i = 0; i < 64; i++) { OMP(omp cancel for if (i == 8)) })
IN_TEAM(section, OMP(omp sections) {
  OMP(omp section) { OMP(omp cancel sections) }
  OMP(omp section) { OMP(omp cancellation point sections) }
})
IN_TEAM(capture, char text[64]; expect(omp_capture_affinity(text, sizeof text, "%L %n of %N") > 0);)
IN_TEAM(from_allocator, void *block = omp_alloc(200, allocator); expect(block != NULL); omp_free(block, allocator);)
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

static void region(long count) {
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

static void with_trait(long count, omp_alloctrait_t trait) {
  allocator = omp_init_allocator(omp_default_mem_space, 1, &trait);
  from_allocator(count);
  omp_destroy_allocator(allocator);
}

static void aligned(long count) { with_trait(count, (omp_alloctrait_t){omp_atk_alignment, 128}); }
static void pooled(long count) { with_trait(count, (omp_alloctrait_t){omp_atk_pool_size, 1 << 20}); }
static void pinned(long count) { with_trait(count, (omp_alloctrait_t){omp_atk_pinned, omp_atv_true}); }

static void paused(long count) {
  REPEAT {
#pragma omp parallel
    NOTHING;
    expect(!omp_pause_resource_all(omp_pause_hard));
  }
}

ROWS(TIMED(task, priority), TIMED(task, detach), TIMED(task, mutexinoutset), TIMED(task, inoutset),
     TIMED(task, all_memory), TIMED(task, depobj), TIMED(task, taskwait_depend), TIMED(task, taskwait_nowait),
     TIMED(task, taskyield), TIMED(task, affinity), TIMED(task, counted_taskloop), TIMED(task, strict_taskloop),
     TIMED(task, task_reduction), TIMED(task, task_modifier), TIMED(task, target_nowait), TIMED(cancel, region),
     TIMED(cancel, loop), TIMED(cancel, section), TIMED(cancel, taskgroup), TIMED(team, scan), TIMED(team, scope),
     TIMED(team, sections), TIMED(team, doacross), TIMED(team, atomic), TIMED(team, teams), TIMED(team, target),
     TIMED(routine, allocate), TIMED(routine, aligned), TIMED(routine, pooled), TIMED(routine, pinned),
     TIMED(routine, queries), TIMED(routine, capture), TIMED(routine, paused))
