/* What GCC 17 calls, at the symbol versions that its programs ask for. */
#include "../check.h"
#include <stdbool.h>
#include <stdint.h>

#define AT(version, result, name, ...) \
  result name(__VA_ARGS__); \
  __asm__(".symver " #name ", " #name "@" version);
#define CONSTRUCT(...) AT("GOMP_6.0.2", __VA_ARGS__)
typedef unsigned long long count_t;

CONSTRUCT(_Complex int, GOMP_loop_static_worksharing, count_t)
CONSTRUCT(_Complex int, GOMP_loop_static_worksharing_start, count_t)
CONSTRUCT(void, GOMP_loop_static_worksharing_dispatch, count_t, count_t)
CONSTRUCT(void, GOMP_loop_static_worksharing_end, void)
CONSTRUCT(_Complex int, GOMP_distribute_static_worksharing, count_t)
CONSTRUCT(_Complex int, GOMP_distribute_static_worksharing_start, count_t)
CONSTRUCT(void, GOMP_distribute_static_worksharing_dispatch, count_t, count_t)
CONSTRUCT(void, GOMP_distribute_static_worksharing_end, void)
CONSTRUCT(bool, GOMP_has_masked_thread_num, int)
CONSTRUCT(bool, GOMP_has_masked_thread_num_with_end, int)
CONSTRUCT(void, GOMP_masked_end, void)
CONSTRUCT(bool, GOMP_single_start_with_end, void)
CONSTRUCT(void, GOMP_single_end, void)
CONSTRUCT(void, GOMP_scope_start_with_end, uintptr_t *)
CONSTRUCT(void, GOMP_scope_end, void)
CONSTRUCT(void, GOMP_barrier_ext, int)
CONSTRUCT(bool, GOMP_barrier_cancel_ext, int)
CONSTRUCT(void, GOMP_reduction_start, void)
CONSTRUCT(void, GOMP_reduction_end, void)
enum { OF_REGION, OF_WORKSHARING, EXPLICIT };

AT("OMP_6.0", int, omp_get_device_num_teams, int)
AT("OMP_6.0", void, omp_set_device_num_teams, int, int)
AT("OMP_6.0", int, omp_get_device_teams_thread_limit, int)
AT("OMP_6.0", void, omp_set_device_teams_thread_limit, int, int)
AT("OMP_6.0", int, omp_control_tool_8_, const int *, const int64_t *)
AT("OMP_6.1", void, omp_get_device_distances, int, const int *, int *)
AT("OMP_6.1", size_t, omp_get_gprivate_limit_, const int *, const int *)
AT("OMP_6.1", int, omp_get_num_teams_dim, int)
AT("OMP_6.1", int, omp_get_team_num_dim, int)
AT("OMP_6.1", int, omp_get_num_threads_dim, int)
AT("OMP_6.1", int, omp_get_thread_num_dim, int)
AT("OMP_6.1", int, omp_get_thread_limit_dim, int)
AT("OMP_6.1", int, omp_get_supported_active_team_dims, int, int)
AT("OMP_6.1", int, omp_get_supported_active_league_dims_, const int *, const int *)
AT("OMP_6.1", int, omp_get_supported_teams_dim, int, int)
AT("OMP_6.1", int, omp_get_supported_threads_dim, int, int)
