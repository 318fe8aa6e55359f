/* A short vector grows one element at a time. */
#include <vector>
#include "data.h"

KERNEL double kernel(int n, const double *b)
{
    std::vector<double> hits;
#if CURED
    hits.reserve(n);
#endif
    for (int i = 0; i < n; i++)
        hits.push_back(b[i]);
    return hits.back();
}

int main(void)
{
    int n = 40;
    double *b = random_values(n);
    for (int step = 0; step < 1500000; step++)
        b[0] += kernel(n, b);
    printf("%g\n", b[0]);
}
