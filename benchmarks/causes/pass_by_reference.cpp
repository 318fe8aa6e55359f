/* A vector is copied for each call. */
#include <vector>
#include "data.h"

#if CURED
KERNEL double look_up(const std::vector<double> &table, int i) { return table[i]; }
#else
KERNEL double look_up(std::vector<double> table, int i) { return table[i]; }
#endif

KERNEL void kernel(int n, double *a, const std::vector<double> &table)
{
    for (int i = 0; i < n; i++)
        a[i] += look_up(table, i);
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n);
    std::vector<double> table(n, 2.0);
    for (int step = 0; step < 400; step++)
        kernel(n, a, table);
    printf("%g\n", a[1]);
}
