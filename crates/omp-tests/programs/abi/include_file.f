      program fixed
      implicit none
      include 'omp_lib.h'
      integer total
      total = 0
      call omp_set_num_threads(3)
!$omp parallel reduction(+:total)
      total = total + omp_get_thread_num()
!$omp end parallel
      if (total .ne. 3 .or. omp_get_wtick() .le. 0) error stop 1
      end
