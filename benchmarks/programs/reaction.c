/* Pattern formation by two reacting and diffusing chemicals (the Gray-Scott model).
 * Style: a header, p->field[i], index temporaries, a padded pitch, and two sweeps per step. */
#include "bench.h"
#include "reaction.h"

void kernel(Reactor *r, int steps, real dt)
{
    for (int step = 0; step < steps; step++) {
        for (int y = 1; y < r->rows - 1; y++) {
            int row = y * r->pitch;
            for (int x = 1; x < r->columns - 1; x++) {
                int c = row + x;
                real rate = r->u[c] * r->v[c] * r->v[c];
                r->du[c] = 0.16 * LAPLACIAN(r->u, c, r->pitch) - rate + FEED * (1.0 - r->u[c]);
                r->dv[c] = 0.08 * LAPLACIAN(r->v, c, r->pitch) + rate - (FEED + KILL) * r->v[c];
            }
        }
        for (int y = 1; y < r->rows - 1; y++) {
            for (int x = 1; x < r->columns - 1; x++) {
                int c = y * r->pitch + x;
                r->u[c] += dt * r->du[c];
                r->v[c] += dt * r->dv[c];
            }
        }
    }
}

int main(void)
{
    Reactor r = {.rows = 1400, .columns = 1500, .pitch = 1512};
    int cells = r.rows * r.pitch;
    r.u = random_array(cells, 0.4, 1.0);
    r.v = random_array(cells, 0.1, 0.4);
    r.du = random_array(cells, 0.0, 0.0);
    r.dv = random_array(cells, 0.0, 0.0);

    double start = now();
    kernel(&r, 60, 1.0);
    double seconds = now() - start;

    report(seconds, checksum(r.u, cells) + checksum(r.v, cells));
    return 0;
}
