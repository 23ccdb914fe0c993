/* A library with one thread-local variable. It may also use OTHER, the variable of another such library. */
#include "../check.h"
#include <pthread.h>
#include <stdint.h>

#ifndef NAME
#define NAME variable
#define SIZE 8
#define ALIGNMENT 8
#endif

#ifdef PRIVATE
static
#endif
    _Thread_local _Alignas(ALIGNMENT) volatile char NAME[SIZE] = {1};
#ifdef OTHER
extern _Thread_local volatile char OTHER[];
#endif

static void *use(void *sum) {
  CHECK((uintptr_t)NAME % ALIGNMENT == 0);
  *(int *)sum += NAME[0]++ + NAME[SIZE - 1]++;
#ifdef OTHER
  *(int *)sum += OTHER[0]++;
#endif
  return NULL;
}

int report(void) {
  int sum = 0;
  pthread_t thread;
  use(&sum);
  CHECK(pthread_create(&thread, NULL, use, &sum) == 0 && pthread_join(thread, NULL) == 0);
  return printf("%d\n", sum);
}
