/* Rank 1 has all the work, and rank 0 waits for it inside MPI. */
#include "work.h"
#include <mpi.h>

int main(int argc, char **argv) {
  int rank, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel num_threads(2) /* rank_imbalance */
  work(rank == 1 ? 400000 : 1000);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize();
}
