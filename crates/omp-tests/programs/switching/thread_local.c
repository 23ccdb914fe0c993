/* A library with a large thread-local variable, and a program that uses it and prints what it was started with. */
#include "../check.h"
#include <pthread.h>
#include <sys/auxv.h>

#ifdef LIBRARY
_Thread_local char block[100000];
char *own_block(void) { return block; }
#else
extern _Thread_local char block[];

int main(int count, char **arguments) {
#pragma omp parallel num_threads(2)
  CHECK(block[99999]++ == 0);
  char name[32];
  CHECK(pthread_getname_np(pthread_self(), name, sizeof name) == 0);
  printf("%s from %s, first free descriptor %d\n", name, (const char *)getauxval(AT_EXECFN), dup(0));
  for (int i = 0; i < count; i++) puts(arguments[i]);
  char **variable = environ;
  for (; *variable; variable++)
    if (strncmp(*variable, "LD_AUDIT=", 9) != 0 && !strstr(*variable, "VALGRIND_OPTS=")) puts(*variable);
  /* Go's runtime finds the kernel's pairs in this way. */
  const unsigned long *pair = (const unsigned long *)(variable + 1);
  while (pair[0] != AT_NULL && pair[0] != AT_PAGESZ) pair += 2;
  CHECK(pair[1] == getauxval(AT_PAGESZ));
}
#endif
