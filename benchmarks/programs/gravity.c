/* Softened gravitational accelerations in a star cluster, by direct summation.
 * Style: p->field[i], three accumulators, a branch, and a square root. */
#include <math.h>

#include "bench.h"

struct cluster {
    int count;
    double *x, *y, *z, *mass;
    double *ax, *ay, *az;
};

void kernel(struct cluster *c, double softening2)
{
    for (int i = 0; i < c->count; i++) {
        double ax = 0.0, ay = 0.0, az = 0.0;
        for (int j = 0; j < c->count; j++) {
            if (j != i) {
                double dx = c->x[j] - c->x[i];
                double dy = c->y[j] - c->y[i];
                double dz = c->z[j] - c->z[i];
                double r2 = dx * dx + dy * dy + dz * dz + softening2;
                double pull = c->mass[j] / (r2 * sqrt(r2));
                ax += pull * dx;
                ay += pull * dy;
                az += pull * dz;
            }
        }
        c->ax[i] = ax;
        c->ay[i] = ay;
        c->az[i] = az;
    }
}

int main(void)
{
    int n = 13000;
    struct cluster c = {.count = n};
    c.x = random_array(n, -1.0, 1.0);
    c.y = random_array(n, -1.0, 1.0);
    c.z = random_array(n, -1.0, 1.0);
    c.mass = random_array(n, 0.5, 2.0);
    c.ax = allocate(n, sizeof(double));
    c.ay = allocate(n, sizeof(double));
    c.az = allocate(n, sizeof(double));

    double start = now();
    kernel(&c, 1e-4);
    double seconds = now() - start;

    report(seconds, checksum(c.ax, n) + checksum(c.ay, n) + checksum(c.az, n));
    return 0;
}
