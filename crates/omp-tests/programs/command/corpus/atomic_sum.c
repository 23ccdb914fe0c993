/* Every iteration adds to one shared sum. */
static double total;

int main(void) {
#ifdef FIXED
#pragma omp parallel for schedule(dynamic, 100000) reduction(+ : total)
  for (int i = 0; i < 30000000; i++) total += i % 7;
#else
#pragma omp parallel for schedule(dynamic, 100000)
  for (int i = 0; i < 30000000; i++) {
#pragma omp atomic /* contended_atomic */
    total += i % 7;
  }
#endif
  return total < 1;
}
