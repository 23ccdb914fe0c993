/* A program of several parts lists them, or runs the one that its argument names. So each has a process to itself. */
#include "../check.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define PARTS(...) \
  int main(int argc, char **argv) { \
    void (*const parts[])(void) = {__VA_ARGS__}; \
    char names[] = #__VA_ARGS__; \
    return run_part(parts, names, argc > 1 ? argv[1] : NULL); \
  }

static inline int run_part(void (*const *part)(void), char *names, const char *wanted) {
  for (char *name = strtok(names, ", "); name; name = strtok(NULL, ", "), part++) {
    if (!wanted) {
      puts(name);
    } else if (!strcmp(name, wanted)) {
      (*part)();
      return 0;
    }
  }
  return wanted != NULL;
}

/* Returns only once `count` threads are in it together. */
static inline void meet(int *arrived, int count) {
  ADD(*arrived, 1);
  while (GET(*arrived) < count) usleep(100);
}

static inline void spin(int steps) {
  for (volatile int step = 0; step < steps; step = step + 1) {}
}
