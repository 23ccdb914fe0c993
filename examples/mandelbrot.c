/* Counts the points of the Mandelbrot set. Its static schedule gives one thread most of the work. */
#include <omp.h>
#include <stdio.h>

enum { SIDE = 1000, STEPS = 500 };

static int stays_bounded(double real, double imaginary) {
  double x = 0, y = 0;
  for (int step = 0; step < STEPS; step++) {
    double next = x * x - y * y + real;
    y = 2 * x * y + imaginary, x = next;
    if (x * x + y * y > 4) return 0;
  }
  return 1;
}

int main(void) {
  long inside = 0;
  for (int frame = 0; frame < 3; frame++) {
#pragma omp parallel for schedule(static) reduction(+ : inside)
    for (int row = 0; row < SIDE; row++)
      for (int column = 0; column < SIDE; column++) inside += stays_bounded(column * 2.5 / SIDE - 2, row * 1.2 / SIDE);
  }
  printf("%ld points inside, counted by %d threads\n", inside / 3, omp_get_max_threads());
}
