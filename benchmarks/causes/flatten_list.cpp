/* A walk along a list whose nodes lie anywhere. */
#include <list>
#include <vector>
#include "data.h"

#if CURED
using Bodies = std::vector<double>;
#else
using Bodies = std::list<double>;
#endif

KERNEL double kernel(const Bodies &bodies)
{
    double total = 0;
    for (double mass : bodies)
        total += mass;
    return total;
}

int main(void)
{
    Bodies bodies;
    for (int i = 0; i < 200000; i++)
        bodies.push_back(next_random());
#if !CURED
    bodies.sort();
#endif
    for (int step = 0; step < 25; step++)
        bodies.front() = kernel(bodies) / 1e6;
    printf("%g\n", bodies.front());
}
