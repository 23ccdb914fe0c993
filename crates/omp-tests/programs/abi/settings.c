/* Prints what the settings come to. */
#include "../check.h"

int main(void) {
  omp_sched_t kind;
  int chunk, threads = threads_in_region(omp_get_max_threads());
  omp_get_schedule(&kind, &chunk);
  printf("threads=%d schedule=%d,%d levels=%d places=%d bind=%d", threads, kind & 0xff, chunk,
         omp_get_max_active_levels(), omp_get_num_places(), omp_get_proc_bind());
#pragma omp parallel for ordered num_threads(2) schedule(static, 1)
  for (int i = 0; i < 2; i++) {
    char text[64];
    omp_capture_affinity(text, sizeof text, " %n@%A");
#pragma omp ordered
    fputs(text, stdout);
  }
}
