#include "../check.h"

int main(void) {
  int teams = 0, runs[100] = {0};
#pragma omp teams num_teams(3) thread_limit(2) reduction(+ : teams)
  {
    teams += 1 << omp_get_team_num();
#pragma omp distribute parallel for dist_schedule(static, 7)
    for (int i = 0; i < 100; i++) {
      CHECK(omp_get_num_teams() == 3 && omp_get_team_num() == i / 7 % 3 && omp_get_num_threads() <= 2);
      runs[i]++;
    }
  }
  CHECK(teams == 7 && omp_get_num_teams() == 1);

  int copied = 1, mapped = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp target nowait firstprivate(copied) map(tofrom : mapped) depend(out : mapped)
    mapped = copied++ + omp_is_initial_device();
#pragma omp target teams distribute parallel for map(tofrom : runs, mapped) depend(in : mapped)
    for (int i = 0; i < 100; i++) runs[i] += mapped;
  }
  for (int i = 0; i < 100; i++) CHECK(runs[i] == 3 && copied == 1);
}
