/* As a plugin with OpenMP, or as a program without it that loads the plugins it is given. */
#include "../check.h"
#include <dlfcn.h>

#if defined(_OPENMP)
__attribute__((constructor)) static void loaded(void) { CHECK(threads_in_region(2) == 2); }

long work(void) {
  long sum = 0;
#pragma omp parallel for schedule(dynamic) num_threads(3) reduction(+ : sum)
  for (int i = 0; i < 10000; i++) {
#pragma omp task if (0) shared(sum)
    sum += i;
  }
  return sum;
}
#elif defined(BALLAST)
/* Uses up the loader's spare room for thread-local data. */
static _Thread_local char ballast[BALLAST] __attribute__((tls_model("initial-exec")));
char *address(void) { return ballast; }
#else
int main(int argc, char **argv) {
  for (int round = 0; round < 50; round++)
    for (int index = 1; index < argc; index++) {
      void *library = dlopen(argv[index], RTLD_NOW);
      long (*work)(void) = library ? (long (*)(void))dlsym(library, "work") : NULL;
      if (work) CHECK(work() == 49995000 && !dlclose(library)), putchar('.');
    }
  printf(" threads=%ld", process_status("Threads"));
}
#endif
