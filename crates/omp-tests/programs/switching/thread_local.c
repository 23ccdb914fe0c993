/* A library with a large thread-local variable, and a program that uses it and prints what it was started with. */
#include "../check.h"
#include <pthread.h>

#ifdef LIBRARY
_Thread_local char block[100000];
char *own_block(void) { return block; }
#else
extern _Thread_local char block[];

int main(int count, char **arguments) {
#pragma omp parallel num_threads(2)
  CHECK(block[99999]++ == 0);
  char name[32];
  CHECK(count == 2 && pthread_getname_np(pthread_self(), name, sizeof name) == 0);
  printf("%s, %s, %s\n", name, arguments[0], arguments[1]);
  for (char **variable = environ; *variable; variable++)
    if (strstr(*variable, "GLIBC_TUNABLES")) puts(*variable);
}
#endif
