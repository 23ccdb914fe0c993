/* Programs that a sampler could harm. The argument picks a case. */
#include "../check.h"
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 1 << 16, SMALL_STACK = 512, UNTOUCHED = 0x5a };

static volatile sig_atomic_t signals;

/* Calls nothing, and so needs next to no stack. */
static void compute(void) {
  for (volatile int i = 0; i < 200000000; i++) {}
}

static void count(int number) { signals += number; }

static void leave(int number) { exit(number != SIGUSR1); }

static void handler(void) {
  for (int number = 1; number <= SIGRTMAX; number++) (void)signal(number, count);
  compute();
  CHECK(signals == 0);
}

static void blocked(void) {
  sigset_t all, none;
  struct timespec moment = {0, 1000};
  sigfillset(&all), sigemptyset(&none);
  sigprocmask(SIG_BLOCK, &all, NULL);
  compute();
  CHECK(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
  compute();
  CHECK(sigtimedwait(&all, NULL, &moment) == -1);
}

static void sleeps(void) {
  for (int i = 0; i < 5000; i++) CHECK(usleep(1) == 0 && poll(NULL, 0, 0) == 0);
}

/* Each write is many times what its pipe holds. */
static void long_writes(void) {
  static char bytes[4 << 20];
  int ends[2], nowhere = open("/dev/null", O_WRONLY);
  CHECK(nowhere >= 0 && write(nowhere, bytes, sizeof bytes) > 0 && pipe(ends) == 0);
  if (fork() == 0) {
    close(ends[1]);
    while (read(ends[0], bytes, PAGE) > 0) {}
    _exit(0);
  }
  for (int round = 0; round < 60; round++) {
    for (volatile int i = 0; i < 4000000; i++) {}
    CHECK(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
  }
}

static void compute_on(char *stack, size_t size) {
  static ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack.ss_sp = stack, coroutine.uc_stack.ss_size = size, coroutine.uc_link = &caller;
  makecontext(&coroutine, compute, 0);
  swapcontext(&caller, &coroutine);
}

static void small_stack(void) {
  static char memory[PAGE + SMALL_STACK];
  for (int i = 0; i < PAGE; i++) memory[i] = UNTOUCHED;
  compute_on(memory + PAGE, SMALL_STACK);
  for (int i = 0; i < PAGE; i++) CHECK(memory[i] == UNTOUCHED);
}

static void guard_page(void) {
  _Alignas(PAGE) char memory[2 * PAGE];
  CHECK(mprotect(memory + PAGE, PAGE, PROT_NONE) == 0);
  compute_on(memory, PAGE);
  CHECK(mprotect(memory + PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
}

static void fill_stack(int number) {
  volatile char bytes[2048];
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)number;
  compute();
}

/* An alternate stack below which any write faults. With `handles`, a handler computes on it. */
static void small_signal_stack(size_t size, int handles) {
  char *memory = mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED && mprotect(memory, PAGE, PROT_NONE) == 0);
  stack_t stack = {.ss_sp = memory + PAGE, .ss_size = size};
  struct sigaction action = {.sa_handler = fill_stack, .sa_flags = SA_ONSTACK};
  CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
  if (handles) CHECK(raise(SIGUSR1) == 0);
  compute();
}

/* The thread meets no cancellation point before it asks for one. */
static void *cancelled(void *steps) {
  pthread_cancel(pthread_self());
  for (int i = 0; i < 2; i++) {
#pragma omp parallel num_threads(1)
    compute();
    ++*(int *)steps;
  }
  pthread_testcancel();
  return NULL;
}

static void cancel(void) {
  pthread_t thread;
  int steps = 0;
  void *result = NULL;
  CHECK(pthread_create(&thread, NULL, cancelled, &steps) == 0 && pthread_join(thread, &result) == 0);
  CHECK(result != NULL && steps == 2);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
#pragma omp parallel num_threads(2)
  signals = 0;
  if (!strcmp(argv[1], "handler")) handler();
  if (!strcmp(argv[1], "blocked")) blocked();
  if (!strcmp(argv[1], "sleeps")) sleeps();
  if (!strcmp(argv[1], "long_writes")) long_writes();
  if (!strcmp(argv[1], "small_stack")) small_stack();
  if (!strcmp(argv[1], "guard_page")) guard_page();
  if (!strcmp(argv[1], "tiny_signal_stack")) small_signal_stack(2048, 0);
  if (!strcmp(argv[1], "used_signal_stack")) small_signal_stack(8192, 1);
  if (!strcmp(argv[1], "cancel")) cancel();
  if (!strcmp(argv[1], "setuid")) {
    CHECK(setuid(getuid()) == 0);
    compute();
  }
  if (!strcmp(argv[1], "exit_in_handler")) {
    struct sigaction action = {.sa_handler = leave, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    return raise(SIGUSR1) + 1;
  }
  if (!strcmp(argv[1], "exec")) {
    execl(argv[0], argv[0], "handler", NULL);
    return 1;
  }
}
