/* A runtime of the future, whose routine NOVELTY Ferromp lacks, and its clients. A client says who answers it. */
#include <dlfcn.h>
#include <stdio.h>

enum { THREADS = 4242 };
int omp_get_max_threads(void);

#ifdef RUNTIME
int omp_get_max_threads(void) { return THREADS; }
int NOVELTY(void) { return omp_get_max_threads(); }
#else
#ifdef NOVELTY
int NOVELTY(void);
#endif

int report(void) {
#ifdef NOVELTY
  if (NOVELTY() != THREADS) puts("the runtime has called Ferromp");
#endif
  return puts(omp_get_max_threads() == THREADS ? "own" : "switched");
}

/* Reports before and after each plugin that it loads. */
int main(int count, char **plugins) {
  report();
  for (int i = 1; i < count; i++) {
    void *plugin = dlopen(plugins[i], i % 2 ? RTLD_LAZY : RTLD_NOW);
    if (!plugin) return puts(dlerror());
    ((int (*)(void))dlsym(plugin, "report"))();
    report();
  }
}
#endif
