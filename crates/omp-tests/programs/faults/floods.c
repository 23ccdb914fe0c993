/* Ten million tasks in bounded memory, and bounds that deadlock nobody. */
#include "../check.h"

static long count;

static void relay(long left) {
  count++;
  if (left > 1) {
#pragma omp task
    relay(left - 1);
  }
}

int main(void) {
  static char spread[1 << 24];
  long independent = 0;
  for (int threads = 1; threads <= 2; threads++) {
    count = 0;
#pragma omp parallel num_threads(threads)
#pragma omp single
    relay(2000000);
    CHECK(count == 2000000);
  }
  count = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    for (long i = 0; i < 10000000; i++) {
#pragma omp task
      ADD(independent, 1);
    }
#pragma omp task depend(out : count)
    usleep(300000);
    for (long i = 0; i < 10000000; i++) {
#pragma omp task depend(inout : count) depend(in : spread[i])
      CHECK(count++ == i);
    }
  }
  CHECK(independent == 10000000 && count == 10000000 && !spread[0]);
  /* About 50 MB, and more if a busy machine holds the backlog up. Without a bound it would be gigabytes. */
  CHECK(process_status("VmHWM") < 100 * 1024);

  /* These backlogs shrink only when their producer goes on. */
  int go = 0, started = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int with_event = 0; with_event < 2; with_event++) {
    omp_event_handle_t event = 0;
    if (with_event) {
#pragma omp task detach(event) depend(out : count)
      count++;
    } else {
#pragma omp task depend(out : count)
      {
        ADD(started, 1);
        AWAIT(GET(go));
      }
      AWAIT(GET(started));
    }
    for (long i = 0; i < (with_event ? 200000 : 20000); i++) {
#pragma omp task depend(inout : count)
      count++;
    }
    if (with_event) omp_fulfill_event(event);
    ADD(go, 1);
  }
  CHECK(count == 10220001);
}
