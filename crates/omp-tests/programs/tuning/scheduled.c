/* The first half of the iterations is all of the work, so `static` leaves one of two threads idle. */
#include <unistd.h>

int main(void) {
#pragma omp parallel for schedule(runtime)
  for (int i = 0; i < 16; i++) usleep(i < 8 ? 25000 : 0);
  return 0;
}
