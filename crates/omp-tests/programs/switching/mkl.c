/* Multiplies matrices with MKL, and prints the result and the threading layer. */
#include <link.h>
#include <stdio.h>
#include <string.h>

void cblas_dgemm(int layout, int transpose_a, int transpose_b, int m, int n, int k, double alpha, const double *a,
                 int lda, const double *b, int ldb, double beta, double *c, int ldc);

enum { SIZE = 400, ROW_MAJOR = 101, AS_IT_IS = 111 };

int multiply(void) {
  static double factor[SIZE * SIZE], product[SIZE * SIZE];
  for (int i = 0; i < SIZE * SIZE; i++) factor[i] = i % 7;
  cblas_dgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, SIZE, SIZE, SIZE, 1, factor, SIZE, factor, SIZE, 0, product, SIZE);
  double sum = 0;
  for (int i = 0; i < SIZE * SIZE; i++) sum += product[i];
  printf("sum %.0f\n", sum);
  for (struct link_map *library = _r_debug.r_map; library; library = library->l_next)
    if (strstr(library->l_name, "_thread.so")) puts(strrchr(library->l_name, '/') + 1);
  return fflush(stdout);
}

int main(void) { return multiply(); }
