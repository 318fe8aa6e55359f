/* A virtual call for each element. */
#include "data.h"

struct Gas {
    virtual double pressure(double density) const = 0;
    virtual void pressures(int n, double *a, const double *b) const = 0;
};

template <int K> struct Polytrope final : Gas {
    double pressure(double density) const override { return K * density * density; }
    void pressures(int n, double *a, const double *b) const override
    {
        for (int i = 0; i < n; i++)
            a[i] = pressure(b[i]);
    }
};

KERNEL void kernel(int n, double *a, const double *b, const Gas &gas)
{
#if CURED
    gas.pressures(n, a, b);
#else
    for (int i = 0; i < n; i++)
        a[i] = gas.pressure(b[i]);
#endif
}

int main(void)
{
    int n = 2000;
    double *a = random_values(n), *b = random_values(n);
    const Gas *gases[] = {new Polytrope<1>, new Polytrope<2>, new Polytrope<3>};
    for (int step = 0; step < 50000; step++)
        kernel(n, a, b, *gases[step % 3]);
    printf("%g\n", a[1]);
}
