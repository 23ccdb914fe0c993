/* libomp hands the primary thread's floating-point modes to the team on x86. libgomp leaves each thread its own. */
#include "../check.h"
#include <fenv.h>

#if defined(__clang__) && defined(__x86_64__)
enum { SHARES_MODES = 1 };
#else
enum { SHARES_MODES = 0 };
#endif

static int rounds_up(void) {
  volatile double one = 1, little = 1e-30;
  return one + little > one;
}

int main(void) {
  CHECK(threads_in_region(3) == 3);
  fesetround(FE_UPWARD);
#pragma omp parallel num_threads(3)
  {
    int is_expected = SHARES_MODES || omp_get_thread_num() == 0;
    CHECK(rounds_up() == is_expected && (fegetround() == FE_UPWARD) == is_expected);
    fesetround(FE_DOWNWARD);
  }
  CHECK(fegetround() == (SHARES_MODES ? FE_UPWARD : FE_DOWNWARD) && fetestexcept(FE_INEXACT));
}
