/* However many programs have run, the process holds threads and memory only for what was in use at once. */
#include "random.h"

/* Threads on their way out, and those of this program and of the runtime that are in no team. */
enum { SPARE_THREADS = 12 };
enum { BASE_KILOBYTES = 48 << 10, KILOBYTES_FOR_A_THREAD = 256 };

static int inner_workers, most_inner_workers;

void count_inner_workers(int change) {
  int now = ADD(inner_workers, change), most = GET(most_inner_workers);
  while (now > most && !__sync_bool_compare_and_swap(&most_inner_workers, most, now)) most = GET(most_inner_workers);
}

void check_bounds(void) {
  /* Outermost teams keep their workers, for the sake of threadprivate data. */
  long threads = MOST_APPLICATION_THREADS * LARGEST_TEAM + GET(most_inner_workers) + SPARE_THREADS;
  /* Workers that have been dismissed may still have to get a core in order to end. */
  for (int looks = 0; process_status("Threads") > threads; looks++) {
    EXPECT(looks < 200, "threads pile up");
    usleep(10000);
  }
  EXPECT(process_status("VmHWM") < BASE_KILOBYTES + threads * KILOBYTES_FOR_A_THREAD, "memory piles up");
}
