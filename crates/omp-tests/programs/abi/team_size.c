/* What a region that asks for nine threads gets. */
#include "../check.h"

int main(void) { printf("%d of %d", threads_in_region(9), omp_get_thread_limit()); }
