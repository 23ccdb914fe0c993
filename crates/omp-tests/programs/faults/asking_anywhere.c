/* Questions and simple locks work in the program's `malloc`, and questions in signal handlers, on any thread. */
#include "parts.h"
#include <pthread.h>
#include <signal.h>

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static void (*volatile on_allocation)(void);
static __thread volatile int is_asking;
static int answers;

static void allocating(void) {
  CHECK(!is_asking);
  if (on_allocation) on_allocation();
}

void *malloc(size_t size) { return allocating(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocating(), __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return allocating(), __libc_realloc(block, size); }
int posix_memalign(void **block, size_t alignment, size_t size) {
  return allocating(), (*block = __libc_memalign(alignment, size)) == NULL;
}

static void ask_everything(void) {
  omp_sched_t kind;
  int chunk, level;
  is_asking = 1;
  CHECK(omp_get_thread_num() < omp_get_num_threads() && omp_get_max_threads() == 3 && omp_get_num_procs() > 0);
  level = omp_get_level();
  CHECK(omp_get_active_level() <= level && omp_get_team_size(0) == 1 && omp_get_ancestor_thread_num(0) == 0);
  CHECK(omp_in_parallel() <= level && !omp_in_final() && !omp_get_dynamic() && omp_get_thread_limit() > 3);
  CHECK(omp_get_num_teams() == 1 && omp_get_team_num() == 0 && omp_get_default_device() == 0);
  CHECK(omp_get_num_places() > 0 && omp_get_place_num_procs(0) > 0 && omp_get_partition_num_places() > 0);
  CHECK(omp_get_default_allocator() == omp_default_mem_alloc && omp_get_wtime() > 0);
  omp_get_schedule(&kind, &chunk);
  CHECK(kind == omp_sched_guided && chunk == 5);
  is_asking = 0;
  ADD(answers, 1);
}

static void set_environment(void) {
  CHECK(!setenv("OMP_NUM_THREADS", "3", 1) && !setenv("OMP_SCHEDULE", "guided,5", 1));
  CHECK(!setenv("OMP_PLACES", "ll_caches", 1) && !setenv("OMP_PROC_BIND", "false", 1));
}

static void *allocate(void *unused) {
  void *volatile block = malloc(1);
  free(block);
  return unused;
}

/* The first allocation comes before any other use of OpenMP. */
static void allocate_everywhere(void (*hook)(void)) {
  pthread_t stranger;
  set_environment();
  on_allocation = hook;
  allocate(NULL);
  CHECK(!pthread_create(&stranger, NULL, allocate, NULL) && !pthread_join(stranger, NULL));
#pragma omp parallel
#pragma omp task if (0)
  allocate(NULL);
  on_allocation = NULL;
  CHECK(GET(answers) >= 5);
}

static void count_in_a_critical_section(void) {
#pragma omp critical
  answers++;
}

static void malloc_may_ask(void) { allocate_everywhere(ask_everything); }
static void malloc_may_lock(void) { allocate_everywhere(count_in_a_critical_section); }

/* The members of a crowd move to other processors while they wait. The lock could be the allocator's own. */
static void waiting_for_a_lock_allocates_nothing(void) {
  omp_lock_t lock;
  int threads = omp_get_num_procs() + 6;
  omp_init_lock(&lock);
#pragma omp parallel num_threads(threads)
  for (int round = 0; round < 2000; round++) {
    is_asking = 1;
    omp_set_lock(&lock);
    is_asking = 0;
    spin(2000);
    answers++;
    omp_unset_lock(&lock);
#pragma omp barrier
  }
  CHECK(answers == 2000 * threads);
}

static void handle(int signal) {
  if (signal == SIGUSR1) ask_everything();
}

static void *be_interrupted(void *unused) { return raise(SIGUSR1), unused; }

static void a_signal_handler_may_ask(void) {
  pthread_t stranger;
  set_environment();
  signal(SIGUSR1, handle);
  be_interrupted(NULL);
#pragma omp parallel
#pragma omp task if (0)
  be_interrupted(NULL);
  CHECK(!pthread_create(&stranger, NULL, be_interrupted, NULL) && !pthread_join(stranger, NULL) && answers == 5);
}

static void the_thread_number_leaves_the_settings_unread(void) {
  CHECK(omp_get_thread_num() == 0);
  set_environment();
  CHECK(omp_get_max_threads() == 3);
}

PARTS(malloc_may_ask, malloc_may_lock, waiting_for_a_lock_allocates_nothing, a_signal_handler_may_ask,
      the_thread_number_leaves_the_settings_unread)
