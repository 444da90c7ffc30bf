// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Sums vectors across MPI ranks, and checks every element.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
    int rank = 0, ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    std::vector<long> values(1 << 19);
    for (size_t i = 0; i < values.size(); ++i) values[i] = long(i) * (rank + 1);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), int(values.size()), MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    size_t wrong = 0;
    for (size_t i = 0; i < values.size(); ++i) wrong += values[i] != long(i) * ranks * (ranks + 1) / 2;

    std::printf("rank %d of %d: %zu wrong sums\n", rank, ranks, wrong);
    MPI_Finalize();
    return wrong > 0;
}
