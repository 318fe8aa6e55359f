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

int main(void) { return drive(kernel, 2000, 2000, 8000); }
