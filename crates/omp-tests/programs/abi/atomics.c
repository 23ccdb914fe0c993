/* The calls that Intel's compilers make for `atomic`, in each way of passing a value. */
#include "../check.h"
#include <complex.h>

void __kmpc_atomic_fixed4_add(void *, int, int *, int);
signed char __kmpc_atomic_fixed1_sub_cpt_rev(void *, int, signed char *, signed char, int);
void __kmpc_atomic_fixed2_mul_float8(void *, int, short *, double);
void __kmpc_atomic_float8_max(void *, int, double *, double);
long double __kmpc_atomic_float10_add_cpt(void *, int, long double *, long double, int);
void __kmpc_atomic_float16_div(void *, int, __float128 *, __float128);
void __kmpc_atomic_fixed8_mul_fp(void *, int, long *, __float128);
void __kmpc_atomic_cmplx4_mul_cpt(void *, int, float complex *, float complex, float complex *, int);
long double complex __kmpc_atomic_cmplx10_swp(void *, int, long double complex *, long double complex);
int __kmpc_atomic_val_4_cas(void *, int, int *, int, int);

int main(void) {
  int count = 0;
  double largest = 0;
  long double total = 0;
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < 9000; i++) {
    __kmpc_atomic_fixed4_add(NULL, 0, &count, 2);
    __kmpc_atomic_float8_max(NULL, 0, &largest, i);
    CHECK(__kmpc_atomic_float10_add_cpt(NULL, 0, &total, 0.5L, 1) > 0);
  }
  CHECK(count == 18000 && largest == 8999 && total == 4500);
  signed char small = 3;
  short scaled = 10;
  long wide = -8;
  __float128 quad = 1;
  float complex turned = I, captured;
  long double complex pair = 1 + 2 * I;
  CHECK(__kmpc_atomic_fixed1_sub_cpt_rev(NULL, 0, &small, -10, 0) == 3 && small == -13);
  __kmpc_atomic_fixed2_mul_float8(NULL, 0, &scaled, 2.5);
  __kmpc_atomic_float16_div(NULL, 0, &quad, 3);
  __kmpc_atomic_fixed8_mul_fp(NULL, 0, &wide, 1.5);
  __kmpc_atomic_cmplx4_mul_cpt(NULL, 0, &turned, 2 * I, &captured, 1);
  CHECK(scaled == 25 && quad == (__float128)1 / 3 && wide == -12 && captured == -2);
  CHECK(__kmpc_atomic_cmplx10_swp(NULL, 0, &pair, 3 * I) == 1 + 2 * I && pair == 3 * I);
  CHECK(__kmpc_atomic_val_4_cas(NULL, 0, &count, 18000, 1) == 18000 && count == 1);
}
