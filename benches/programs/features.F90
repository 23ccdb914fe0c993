! The less common constructs and routines, from Fortran.
module features
  use iso_c_binding
  use omp_lib
  implicit none
  integer(8) :: total = 0, cells(32) = 0
contains

  subroutine nothing()
    integer, volatile :: cell
    cell = 0
  end subroutine

  subroutine time_priority()
    total = total + 1
    !$omp task priority(int(mod(total, 4_8)))
    call nothing()
    !$omp end task
  end subroutine

  subroutine time_detach()
    integer(omp_event_handle_kind) :: event
    !$omp task detach(event)
    call nothing()
    !$omp end task
    call omp_fulfill_event(event)
    !$omp taskwait
  end subroutine

  subroutine time_mutexinoutset()
    !$omp task depend(mutexinoutset:total)
    total = total + 1
    !$omp end task
  end subroutine

  subroutine time_inoutset()
    integer :: i
    do i = 1, 4
      !$omp task depend(inoutset:total)
      call nothing()
      !$omp end task
    end do
    !$omp task depend(in:total)
    call nothing()
    !$omp end task
  end subroutine

  subroutine time_taskyield()
    !$omp task
    call nothing()
    !$omp end task
    !$omp taskyield
  end subroutine

  subroutine time_strict_taskloop()
    integer :: i
    !$omp taskloop grainsize(strict:3)
    do i = 1, 128
      call nothing()
    end do
  end subroutine

  subroutine time_cancel_region()
    !$omp parallel
    !$omp cancel parallel if (omp_get_thread_num() == 0)
    !$omp barrier
    !$omp end parallel
  end subroutine

  subroutine time_cancel_loop()
    integer :: i
    !$omp do schedule(dynamic)
    do i = 1, 64
      !$omp cancel do if (i == 8)
    end do
  end subroutine

  subroutine time_cancel_sections()
    !$omp sections
    !$omp section
    !$omp cancel sections
    !$omp section
    !$omp cancellation point sections
    !$omp end sections
  end subroutine

  subroutine time_cancel_taskgroup()
    integer :: i
    !$omp taskgroup
    do i = 1, 16
      !$omp task
      !$omp cancel taskgroup
      !$omp end task
    end do
    !$omp end taskgroup
  end subroutine

  subroutine time_workshare()
    !$omp workshare
    cells = cells + 1
    !$omp end workshare
  end subroutine

  subroutine time_sections()
    !$omp sections
    !$omp section
    call nothing()
    !$omp section
    call nothing()
    !$omp end sections
  end subroutine

  subroutine time_array_reduction()
    !$omp parallel reduction(+:cells)
    cells = cells + 1
    !$omp end parallel
  end subroutine

  subroutine time_teams()
    !$omp teams num_teams(2) thread_limit(1)
    call nothing()
    !$omp end teams
  end subroutine

  subroutine time_distribute()
    integer :: i
    !$omp teams distribute parallel do num_teams(2) thread_limit(1)
    do i = 1, 16
      call nothing()
    end do
  end subroutine

  subroutine time_target()
    integer :: i
    !$omp target parallel do
    do i = 1, 16
      call nothing()
    end do
  end subroutine

  subroutine time_allocate()
    type(c_ptr) :: memory
    memory = omp_alloc(200_c_size_t, omp_default_mem_alloc)
    call omp_free(memory, omp_default_mem_alloc)
  end subroutine

  subroutine time_queries()
    if (omp_get_level() /= 1 .or. omp_get_team_size(1) < 1) error stop 1
  end subroutine

  subroutine time_capture()
    character(64) :: text
    if (omp_capture_affinity(text, '%L %n of %N') == 0) error stop 1
  end subroutine

  subroutine time_pause()
    !$omp parallel
    call nothing()
    !$omp end parallel
    if (omp_pause_resource_all(omp_pause_hard) /= 0) error stop 1
  end subroutine

#ifdef __GFORTRAN__
  ! flang does not compile these yet.

  subroutine time_all_memory()
    !$omp task depend(inout:total)
    call nothing()
    !$omp end task
    !$omp task depend(inout:omp_all_memory)
    call nothing()
    !$omp end task
  end subroutine

  subroutine time_depobj()
    integer(omp_depend_kind) :: object
    !$omp depobj(object) depend(inout:total)
    !$omp task depend(depobj:object)
    total = total + 1
    !$omp end task
    !$omp depobj(object) destroy
  end subroutine

  subroutine time_taskwait_depend()
    !$omp task depend(out:total)
    total = total + 1
    !$omp end task
    !$omp taskwait depend(in:total)
  end subroutine

  subroutine time_taskwait_nowait()
    !$omp task depend(out:total)
    total = total + 1
    !$omp end task
    !$omp taskwait depend(in:total) nowait
  end subroutine

  subroutine time_affinity()
    !$omp task affinity(cells)
    call nothing()
    !$omp end task
  end subroutine

  subroutine time_task_reduction()
    integer :: i
    !$omp taskloop reduction(+:total) num_tasks(16)
    do i = 1, 64
      total = total + i
    end do
  end subroutine

  subroutine time_task_modifier()
    integer :: i
    !$omp do reduction(task, +:total)
    do i = 1, 8
      !$omp task in_reduction(+:total)
      total = total + 1
      !$omp end task
    end do
  end subroutine

  subroutine time_scan()
    integer :: i
    !$omp do reduction(inscan, +:total)
    do i = 1, 32
      total = total + i
      !$omp scan inclusive(total)
      cells(i) = total
    end do
  end subroutine

  subroutine time_scope()
    !$omp scope reduction(+:total)
    total = total + 1
    !$omp end scope
  end subroutine
#endif
end module

program main
  use harness
  use features
  implicit none
  call row('task/priority', by_one, time_priority)
  call row('task/detach', by_one, time_detach)
  call row('task/mutexinoutset', by_one, time_mutexinoutset)
  call row('task/inoutset', by_one, time_inoutset)
  call row('task/taskyield', in_team, time_taskyield)
  call row('task/strict_taskloop', by_one, time_strict_taskloop)
  call row('cancel/region', alone, time_cancel_region)
  call row('cancel/loop', in_team, time_cancel_loop)
  call row('cancel/sections', in_team, time_cancel_sections)
  call row('cancel/taskgroup', by_one, time_cancel_taskgroup)
  call row('team/workshare', in_team, time_workshare)
  call row('team/sections', in_team, time_sections)
  call row('team/array_reduction', alone, time_array_reduction)
  call row('team/teams', alone, time_teams)
  call row('team/distribute', alone, time_distribute)
  call row('team/target', alone, time_target)
  call row('routine/allocate', in_team, time_allocate)
  call row('routine/queries', in_team, time_queries)
  call row('routine/capture', in_team, time_capture)
  call row('routine/pause', alone, time_pause)
#ifdef __GFORTRAN__
  call row('task/all_memory', by_one, time_all_memory)
  call row('task/depobj', by_one, time_depobj)
  call row('task/taskwait_depend', by_one, time_taskwait_depend)
  call row('task/taskwait_nowait', by_one, time_taskwait_nowait)
  call row('task/affinity', by_one, time_affinity)
  call row('task/task_reduction', by_one, time_task_reduction)
  call row('task/task_modifier', in_team, time_task_modifier)
  call row('team/scan', in_team, time_scan)
  call row('team/scope', in_team, time_scope)
#endif
end program
