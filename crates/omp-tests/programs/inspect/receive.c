/* Each rank waits for a message inside the critical section that its sender needs. */
#include "../check.h"
#include <mpi.h>

int main(int argc, char **argv) {
  int provided, rank, is_taken = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  puts("started"), fflush(stdout);
#pragma omp parallel num_threads(2)
  {
    int message = 0;
    AWAIT(omp_get_thread_num() == 0 || GET(is_taken));
#pragma omp critical
    if (ADD(is_taken, 1) == 1) {
      MPI_Recv(&message, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* receive */
    } else {
      MPI_Send(&message, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
    }
  }
  return MPI_Finalize();
}
