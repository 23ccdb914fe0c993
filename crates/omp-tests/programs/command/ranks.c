/* MPI and OpenMP together. */
#include "../check.h"
#include <mpi.h>

int main(int argc, char **argv) {
  int provided, rank, size;
  long own = 0, total = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
#pragma omp parallel for reduction(+ : own)
  for (int i = rank; i < 1000; i += size) own += i;
  MPI_Reduce(&own, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("total=%ld threads=%d\n", total, omp_get_max_threads());
  return MPI_Finalize();
}
