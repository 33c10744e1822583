/* Starts from MPI: the even and the odd ranks as two jobs at once, then all ranks in reverse. */
// needs: MPI
#include <mpi.h>
#include <nvshmem.h>

#include "support/expect.h"

static void work_and_finalize(int pe, int n_pes) {
    static int from_previous;
    EXPECT(shmem_my_pe() == pe && shmem_n_pes() == n_pes);
    long *sum = shmem_calloc(1, sizeof *sum);
    for (int other = 0; other < n_pes; other++) shmem_long_atomic_add(sum, 1L << pe, other);
    shmem_int_p(&from_previous, 10 * n_pes + pe, next_pe());
    shmem_barrier_all();
    EXPECT(*sum == (1L << n_pes) - 1 && from_previous == 10 * n_pes + previous_pe());
    shmem_finalize();
}

int main(int argc, char **argv) {
    MPI_Comm part = MPI_COMM_NULL;
    shmemx_init_attr_t attr = {.mpi_comm = &part};
    EXPECT(shmemx_init_attr(SHMEMX_INIT_WITH_MPI_COMM, &attr) != 0);
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    EXPECT(shmemx_init_attr(SHMEMX_INIT_WITH_MPI_COMM, &attr) != 0);

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &part);
    EXPECT_EQ(shmemx_init_attr(SHMEMX_INIT_WITH_MPI_COMM, &attr), 0);
    EXPECT_EQ(shmemx_init_attr(SHMEMX_INIT_WITH_MPI_COMM, &attr), 0);
    shmem_finalize();
    MPI_Comm_free(&part);
    part = MPI_COMM_WORLD; /* only the same PEs may nest */
    EXPECT(shmemx_init_attr(SHMEMX_INIT_WITH_MPI_COMM, &attr) != 0);
    work_and_finalize(rank / 2, (size + 1 - rank % 2) / 2);

    shmem_init(); /* through the PMIx connection that MPI has open too */
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &part); /* the middle PE keeps its rank */
    EXPECT(shmemx_init_attr(SHMEMX_INIT_WITH_MPI_COMM, &attr) != 0);
    work_and_finalize(rank, size);

    nvshmemx_init_attr_t garbage;
    memset(&garbage, 0x5a, sizeof garbage);
    EXPECT_EQ(nvshmemx_set_attr_mpi_comm_args(&part, &garbage), 0);
    EXPECT_EQ(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &garbage), 0);
    MPI_Finalize();
    work_and_finalize(size - 1 - rank, size);
    return 0;
}
