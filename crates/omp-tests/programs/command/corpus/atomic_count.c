/* Threads count hits in a variable on the stack. The twin keeps its atomic, and uses it once for each block. */
int main(void) {
  long hits = 0;
#pragma omp parallel for schedule(dynamic)
  for (unsigned block = 0; block < 600; block++) {
    long own = 0;
    for (unsigned i = 0, state = block; i < 100000; i++) {
      state = state * 1664525 + 1013904223;
#ifdef FIXED
      own += state >> 31;
#else
#pragma omp atomic /* contended_atomic */
      hits += state >> 31;
#endif
    }
#pragma omp atomic
    hits += own;
  }
  return hits < 1;
}
