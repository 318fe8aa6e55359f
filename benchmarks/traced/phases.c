/* One time loop with three phases that differ in length, speed and locality. */
#include <math.h>
#include <stdio.h>

enum { N = 500, STEPS = 24 };
static double u[N][N], v[N][N], turned[N][N], source[N];

int main(void)
{
    for (int i = 0; i < N; i++)
        u[i][i] = source[i] = 1;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 1; i < N - 1; i++)
            for (int j = 1; j < N - 1; j++)
                v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
                turned[i][j] = v[j][i];
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
                u[i][j] = turned[i][j] + sin(source[j] + i);
    }
    printf("%g\n", u[N / 2][N / 2]);
}
