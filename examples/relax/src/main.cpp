#include <cstdio>
#include <cstdlib>
#include <utility>

#include "solver.h"

int main(int argc, char **argv)
{
    const int n = argc > 1 ? std::atoi(argv[1]) : 1200;
    const int sweeps = argc > 2 ? std::atoi(argv[2]) : 80;
    if (n < 3 || n > 20000 || sweeps < 0) {
        std::fprintf(stderr, "usage: %s [points per side, 3 to 20000] [sweeps]\n", argv[0]);
        return 2;
    }

    Field potential(n), charge(n);
    for (int x = 0; x < n; x++) {
        potential(0, x) = 1;
        potential(n - 1, x) = -1;
        charge(n / 2, x) = 0.01 * (x % 5);
    }

    Field next = potential;
    for (int sweep = 0; sweep < sweeps; sweep++) {
        relax(next, potential, charge);
        std::swap(next, potential);
    }

    double checksum = 0;
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++)
            checksum += potential(y, x) * potential(y, x);
    std::printf("%d x %d points, %d sweeps, checksum %.15g\n", n, n, sweeps, checksum);
}
