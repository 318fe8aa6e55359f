#ifndef STRIP_H
#define STRIP_H

/* A strip has `rows` rows of `n` points, and one more row above and below for its neighbours'. */

void exchange_halos(int rows, int n, double *height);
void advance(int rows, int n, double *height, double *speed);

#endif
