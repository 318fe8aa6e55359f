/* A vector is made for each element. */
#include <vector>
#include "data.h"

KERNEL void fill(std::vector<double> &corners, double x) { corners[0] = corners[3] = x; }

KERNEL void kernel(int n, double *a, const double *b)
{
#if CURED
    std::vector<double> corners(4);
#endif
    for (int i = 0; i < n; i++) {
#if !CURED
        std::vector<double> corners(4);
#endif
        fill(corners, b[i]);
        a[i] += corners[0] * corners[3];
    }
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    for (int step = 0; step < 8000; step++)
        kernel(n, a, b);
    printf("%g\n", a[1]);
}
