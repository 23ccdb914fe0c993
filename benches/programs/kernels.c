/* Small whole programs in C, each at a fine and a coarse grain. Each checks its result. */
#include "harness.h"
#include <math.h>

/* Conjugate gradients on a sparse matrix, held by rows. */
static void solve(int size) {
  int *columns = malloc(sizeof(int[5]) * (size_t)size);
  double *x = calloc(4 * (size_t)size, sizeof *x), *r = x + size, *p = r + size, *q = p + size, norm = 0;
  const int offsets[] = {0, 1, size - 1, 37, size - 37};
  for (int i = 0; i < size; i++) {
    for (int k = 0; k < 5; k++) columns[5 * i + k] = (i + offsets[k]) % size;
    r[i] = p[i] = i % 7, norm += r[i] * r[i];
  }
  for (int step = 0; norm > 1e-12; step++) {
    double curve = 0, next = 0;
#pragma omp parallel for reduction(+ : curve)
    for (int i = 0; i < size; i++) {
      q[i] = 4.01 * p[i];
      for (int k = 1; k < 5; k++) q[i] -= p[columns[5 * i + k]];
      curve += p[i] * q[i];
    }
#pragma omp parallel for reduction(+ : next)
    for (int i = 0; i < size; i++) x[i] += norm / curve * p[i], r[i] -= norm / curve * q[i], next += r[i] * r[i];
#pragma omp parallel for
    for (int i = 0; i < size; i++) p[i] = r[i] + next / norm * p[i];
    norm = next, expect(step < 1000);
  }
  free(columns), free(x);
}

/* Counts primes, with the dearest iterations first. */
static void primes(int limit, int chunk, int expected) {
  int found = 0;
#pragma omp parallel for schedule(dynamic, chunk) reduction(+ : found)
  for (int n = limit; n > 1; n--) {
    int divisor = 2;
    while (divisor * divisor <= n && n % divisor) divisor++;
    found += divisor * divisor > n;
  }
  expect(found == expected);
}

enum { ORDER = 192 };
static double matrix[ORDER][ORDER];

/* Takes the columns of tile `k` out of the tile at `row` and `column`. */
static void eliminate(int row, int column, int k, int tile) {
  for (int j = column; j < column + tile; j++)
    for (int i = row > j ? row : j; i < row + tile; i++) {
      double value = matrix[i][j];
      for (int l = k; l < k + tile && l < j; l++) value -= matrix[i][l] * matrix[j][l];
      matrix[i][j] = k != column ? value : i == j ? sqrt(value) : value / matrix[j][j];
    }
}

/* A tiled Cholesky factorization, of a matrix whose factor is all ones. */
static void factorize(int tile) {
  for (int i = 0; i < ORDER; i++)
    for (int j = 0; j <= i; j++) matrix[i][j] = j + 1;
#pragma omp parallel
#pragma omp single
  for (int k = 0; k < ORDER; k += tile)
    for (int j = k; j < ORDER; j += tile)
      for (int i = j; i < ORDER; i += tile) {
#pragma omp task depend(in : matrix[i][k], matrix[j][k]) depend(inout : matrix[i][j])
        eliminate(i, j, k, tile);
      }
  expect(matrix[ORDER - 1][ORDER - 1] == 1);
}

GRAINS(sparse_solver, solve(500), solve(50000))
GRAINS(largest_first, primes(20000, 1, 2262), primes(200000, 500, 17984))
GRAINS(cholesky, factorize(6), factorize(32))
ROWS(BOTH(sparse_solver), BOTH(largest_first), BOTH(cholesky))
