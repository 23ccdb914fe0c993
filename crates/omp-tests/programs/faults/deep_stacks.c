/* Tasks that need not run at once do so only while the stack has room. */
#include "parts.h"
#include <alloca.h>
#include <limits.h>
#include <pthread.h>

static long ran;

static void step(long left, size_t frame, int priority) {
  volatile char *bytes = alloca(frame);
  for (size_t at = 0; at < frame; at += 1024) bytes[at] = 1;
  ADD(ran, 1);
  if (left > 1) {
#pragma omp task priority(priority)
    step(left - 1, frame, priority);
  }
  bytes[0] = 0;
}

/* The mate is busy, so the queue stays full. */
static void chain_behind_a_full_queue(long steps, size_t frame, int priority) {
  int is_queued = 0;
  ran = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int i = 0; i < 600; i++) {
#pragma omp task priority(priority)
      ADD(ran, 1);
    }
    step(steps, frame, priority);
#pragma omp taskwait
    ADD(is_queued, 1);
  } else {
    while (!GET(is_queued)) usleep(1000);
  }
  CHECK(ran == 600 + steps);
}

static void a_long_chain(void) {
  chain_behind_a_full_queue(3000000, 8, 0);
  CHECK(process_status("VmHWM") < 100 << 10);
}

static void a_chain_with_priorities(void) { chain_behind_a_full_queue(300000, 8, 1); }

static void *run_alone(void *frame) {
  ran = 0;
#pragma omp parallel num_threads(1)
  step(100, *(size_t *)frame, 0);
  step(100, *(size_t *)frame, 0);
#pragma omp barrier
  CHECK(ran == 200);
  return NULL;
}

static void large_frames_on_one_thread(void) {
  for (size_t frame = 200 << 10; frame < 4 << 20; frame *= 4) run_alone(&frame);
}

static void a_small_stack(void) {
  pthread_t thread;
  pthread_attr_t attributes;
  size_t frame = 20 << 10;
  CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 256 << 10));
  CHECK(!pthread_create(&thread, &attributes, run_alone, &frame) && !pthread_join(thread, NULL));
}

static void *start_a_region(void *unused) {
#pragma omp parallel num_threads(2)
#pragma omp task
  ADD(ran, 1);
  return unused;
}

static void the_smallest_stack(void) {
  pthread_t thread;
  pthread_attr_t attributes;
  CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
  CHECK(!pthread_create(&thread, &attributes, start_a_region, NULL) && !pthread_join(thread, NULL) && ran == 2);
}

static void a_deep_producer_is_still_slowed_down(void) {
  volatile char *bytes = alloca(5 << 20);
  bytes[0] = 1;
#pragma omp parallel num_threads(1)
#pragma omp task
  for (int i = 0; i < 2000000; i++) {
#pragma omp task
    ran++;
  }
  CHECK(ran == 2000000 && process_status("VmHWM") < 40 << 10);
}

/* No creator has many children, and the program's own frame takes most of the stack. */
static void a_deep_producer_of_small_families(void) {
  volatile char *bytes = alloca(7 << 20);
  int is_done = 0;
  bytes[0] = 1;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int i = 0; i < 1000000; i++) {
#pragma omp task
      step(2, 8, 0);
    }
    ADD(is_done, 1);
  } else {
    while (!GET(is_done)) usleep(1000);
  }
  CHECK(ran == 2000000 && process_status("VmHWM") < 40 << 10);
}

static void a_large_frame_after_a_smaller_one(void) {
#pragma omp parallel num_threads(1)
#pragma omp task
  {
    volatile char *bytes = alloca(1900 << 10);
    bytes[0] = 1;
#pragma omp task
    step(1, 6500 << 10, 0);
    bytes[0] = 0;
  }
  CHECK(ran == 1);
}

PARTS(a_deep_producer_of_small_families, a_large_frame_after_a_smaller_one,
      a_long_chain, a_chain_with_priorities, large_frames_on_one_thread, a_small_stack,
      the_smallest_stack, a_deep_producer_is_still_slowed_down)
