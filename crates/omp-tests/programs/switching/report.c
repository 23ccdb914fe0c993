/* Prints how many processors a team may use and how it is bound; on standard error, the runtimes that are mapped. */
#include "../check.h"

int report(void) {
  cpu_set_t team;
  CPU_ZERO(&team);
#pragma omp parallel num_threads(2)
  {
    cpu_set_t own;
    CHECK(sched_getaffinity(0, sizeof own, &own) == 0);
#pragma omp critical
    CPU_OR(&team, &team, &own);
  }
  const char *bind = getenv("OMP_PROC_BIND");
  printf("OMP_PROC_BIND %s, bound %d, dynamic %d, on %d processors\n", bind ? bind : "unset",
         omp_get_proc_bind() != omp_proc_bind_false, omp_get_dynamic(), CPU_COUNT(&team));

  char line[4096];
  FILE *maps = fopen("/proc/self/maps", "r");
  CHECK(maps);
  while (fgets(line, sizeof line, maps))
    if (strstr(line, " 00000000 ") && (strstr(line, "/libgomp") || strstr(line, "/libomp.") || strstr(line, "/libiomp")))
      fprintf(stderr, "mapped %s", strchr(line, '/'));
  fclose(maps);
  return fflush(stdout);
}

/* With an argument, it then sets that team size and waits for its input to end. */
int main(int count, char **arguments) {
  if (count > 1) omp_set_num_threads((int)strtol(arguments[1], NULL, 10));
  report();
  if (count > 1) getchar();
}
