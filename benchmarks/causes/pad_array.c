/* Sixteen rows that lie a power of two apart are walked together. */
#include "data.h"

#if CURED
float a[17][4096 + 16];
#else
float a[17][4096];
#endif

KERNEL void kernel(void)
{
    for (int i = 0; i < 4096; i++)
        a[16][i] = a[0][i] + a[1][i] + a[2][i] + a[3][i] + a[4][i] + a[5][i] + a[6][i] + a[7][i]
            + a[8][i] + a[9][i] + a[10][i] + a[11][i] + a[12][i] + a[13][i] + a[14][i] + a[15][i];
}

int main(void)
{
    a[3][1] = 1;
    for (int step = 0; step < 8000; step++)
        kernel();
    printf("%g\n", a[16][1]);
}
