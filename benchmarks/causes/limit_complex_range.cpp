/* Each complex quotient is a call.
 * Cured flags: -O3 -march=native -fcx-limited-range */
#include <complex>
#include <vector>
#include "data.h"

using Complex = std::complex<double>;

KERNEL void kernel(int n, Complex *a, const Complex *b)
{
    for (int i = 0; i < n; i++)
        a[i] = (a[i] + 1.0) / b[i];
}

int main(void)
{
    int n = 1000;
    std::vector<Complex> a(n), b(n, Complex(1.5, 0.5));
    for (int step = 0; step < 40000; step++)
        kernel(n, a.data(), b.data());
    printf("%g\n", a[1].real());
}
