/* Has OpenACC or device code, as the compiler's options say. */
int main(void) {
  int sum = 0;
#ifdef _OPENACC
#pragma acc parallel loop reduction(+ : sum)
#else
#pragma omp target teams distribute reduction(+ : sum)
#endif
  for (int i = 0; i < 10; i++) sum += i;
  return sum != 45;
}
