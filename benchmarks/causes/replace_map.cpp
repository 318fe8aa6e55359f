/* Dense keys in a tree. */
#include <map>
#include <vector>
#include "data.h"

#if CURED
using Table = std::vector<double>;
#else
using Table = std::map<int, double>;
#endif

KERNEL double kernel(int n, const int *kind, const Table &charge)
{
    double total = 0;
    for (int i = 0; i < n; i++)
        total += charge.at(kind[i]);
    return total;
}

int main(void)
{
    int n = 100000, *kind = random_indices(n, 5000);
    Table charge;
#if CURED
    charge.resize(5000);
#endif
    for (int k = 0; k < 5000; k++)
        charge[k] = k;
    for (int step = 0; step < 30; step++)
        charge[step] = kernel(n, kind, charge) / n;
    printf("%g\n", charge[1]);
}
