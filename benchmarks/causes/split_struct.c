/* The loop uses two fields of a long record. */
#include "data.h"

struct body {
    double x, v;
#if !CURED
    double history[14];
#endif
};

KERNEL void kernel(int n, struct body *p)
{
    for (int i = 0; i < n; i++)
        p[i].x += 0.01 * p[i].v;
}

int main(void)
{
    int n = 600000;
    struct body *p = calloc(n, sizeof *p);
    for (int step = 0; step < 60; step++)
        kernel(n, p);
    printf("%g\n", p[1].x);
}
