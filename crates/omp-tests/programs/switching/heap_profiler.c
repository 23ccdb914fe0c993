/* Wraps malloc as heap profilers do, with a thread-local guard of the default kind. */
#include <stddef.h>

void *__libc_malloc(size_t size);
static _Thread_local volatile int depth;

void *malloc(size_t size) {
  depth++;
  void *block = __libc_malloc(size);
  depth--;
  return block;
}
