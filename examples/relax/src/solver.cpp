#include "solver.h"

#include "settings.h"

void relax(Field &next, const Field &potential, const Field &charge)
{
    const int n = potential.side();
    for (int x = 1; x < n - 1; x++) {
        for (int y = 1; y < n - 1; y++) {
            const double around = potential(y - 1, x) + potential(y + 1, x)
                + potential(y, x - 1) + potential(y, x + 1);
            next(y, x) = (1 - damping) * potential(y, x) + damping * 0.25 * (around + charge(y, x));
        }
    }
}
