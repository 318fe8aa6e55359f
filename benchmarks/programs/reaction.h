/* The state and the constants of the Gray-Scott model. */
#ifndef REACTION_H
#define REACTION_H

#define FEED 0.035
#define KILL 0.060
#define LAPLACIAN(f, c, pitch) (f[c - 1] + f[c + 1] + f[c - pitch] + f[c + pitch] - 4.0 * f[c])

typedef double real;

typedef struct {
    int rows, columns, pitch;
    real *u, *v;
    real *du, *dv;
} Reactor;

#endif
