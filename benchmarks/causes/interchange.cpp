/* A product of matrices in the order of the textbook. */
#include <vector>
#include "data.h"

using Matrix = std::vector<std::vector<double>>;

KERNEL void kernel(int n, Matrix &c, const Matrix &a, const Matrix &b)
{
    for (int i = 0; i < n; i++)
#if CURED
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
#else
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
#endif
                c[i][j] += a[i][k] * b[k][j];
}

int main(void)
{
    int n = 600;
    Matrix a(n, std::vector<double>(n, 0.5)), b = a, c = a;
    kernel(n, c, a, b);
    printf("%g\n", c[1][2]);
}
