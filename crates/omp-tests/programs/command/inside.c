/* Programs whose regions are looked into. The argument picks a case. */
#include "../check.h"
#include "work.h"
#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>

/* LLVM's header has these, and GCC's does not. */
extern int control_tool(int command, int modifier, void *argument) __asm__("omp_control_tool") __attribute__((weak));
enum { START = 1, PAUSE = 2, FLUSH = 3, END = 4 };

static volatile double sink;

static inline __attribute__((always_inline)) double refine(double x) {
  for (int i = 0; i < 20000; i++) x = 1 / (1 + x); /* hot */
  return x;
}

__attribute__((noinline)) static double smooth(double x) {
  for (int i = 0; i < 20000; i++) x = 2 / (1 + x); /* warm */
  return x;
}

/* The first loop is even, and does three times the work of the second, all of which one thread gets. */
static void solve(int rows) {
#pragma omp parallel num_threads(2) /* solve */
  {
    double x = 0;
#pragma omp for /* even_loop */
    for (int i = 0; i < 3 * rows; i++) {
      x = refine(x); /* inlining */
    }
#pragma omp for /* uneven_loop */
    for (int i = 0; i < 2 * rows; i++) {
      if (i >= rows) x = smooth(x);
    }
    sink = x;
  }
}

__attribute__((noinline)) static void shared(int first, int second) {
#pragma omp parallel num_threads(2)
  work(omp_get_thread_num() ? second : first);
  sink = 0;
}

static void run_plugin(const char *path, int microseconds) {
  void *plugin = dlopen(path, RTLD_NOW);
  CHECK(plugin);
  void (*run)(int) = (void (*)(int))dlsym(plugin, "run");
  printf("%p\n", (void *)run);
  run(microseconds);
  CHECK(dlclose(plugin) == 0);
}

static void pause_and_start(void) {
  CHECK(control_tool(PAUSE, 0, NULL) == 0);
  for (int i = 0; i < 5; i++) shared(1000, 1000);
  sleep(2);
  CHECK(control_tool(START, 0, NULL) == 0);
  for (int i = 0; i < 3; i++) shared(1000, 1000);
  CHECK(control_tool(END, 0, NULL) == 0 && control_tool(START, 0, NULL) == 1 && control_tool(99, 0, NULL) == 1);
  solve(10);
}

/* A child stops the process for three seconds, in the midst of even work. */
static void stop_in_a_region(void) {
  pid_t parent = getpid();
#pragma omp parallel num_threads(2)
  {
    if (omp_get_thread_num() == 0 && fork() == 0) {
      kill(parent, SIGSTOP), sleep(3), kill(parent, SIGCONT);
      _exit(0);
    }
    work(300000);
    if (omp_get_thread_num() == 0) wait(NULL);
  }
}

static volatile sig_atomic_t is_told_to_end;

static void note_end(int number) { is_told_to_end = number; }

/* It also fails if its sleep is ever cut short. */
static void run_until_told(void) {
  (void)signal(SIGTERM, note_end);
  solve(1);
  puts("started"), fflush(stdout);
  while (!is_told_to_end) {
    solve(100);
    CHECK(usleep(100) == 0 || is_told_to_end);
  }
}

int main(int argc, char **argv) {
  CHECK(argc >= 2);
  if (!strcmp(argv[1], "solve")) solve(2000);
  if (!strcmp(argv[1], "stopped")) stop_in_a_region();
  if (!strcmp(argv[1], "alone")) {
#pragma omp parallel num_threads(1)
    for (int i = 0; i < 1000; i++) {
#pragma omp barrier
    }
  }
  if (!strcmp(argv[1], "late_start")) {
    work(400000); /* prepare */
    shared(20000, 20000);
  }
  if (!strcmp(argv[1], "two_callers")) {
    shared(300000, 300000); /* even_call */
    shared(20000, 250000);  /* uneven_call */
  }
  if (!strcmp(argv[1], "late_thread")) {
#pragma omp parallel num_threads(48)
    if (omp_get_thread_num() == 37) work(300000);
  }
  if (!strcmp(argv[1], "clauses")) {
    static int cells[100], order;
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 100; i++) {
#pragma omp task depend(inout : cells[i]) depend(out : order)
      work(2000), cells[i]++, order = i;
    }
    sink = order;
  }
  if (!strcmp(argv[1], "plugins")) run_plugin(argv[2], 100000), run_plugin(argv[3], 200000);
  if (!strcmp(argv[1], "control")) pause_and_start();
  if (!strcmp(argv[1], "flush")) {
    shared(1000, 1000);
    CHECK(control_tool(FLUSH, 0, NULL) == 0);
    while (access(argv[2], R_OK) != 0) usleep(10000);
  }
  if (!strcmp(argv[1], "endless")) run_until_told();
}
