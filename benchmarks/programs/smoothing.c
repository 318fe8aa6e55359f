/* Separable smoothing of a telescope image: along the rows, then down the columns.
 * Style: a[i*n+j], short inner loops over a window, and a pass against the storage order. */
#include "bench.h"

void kernel(int height, int width, int radius, const double *taps, double *image, double *work)
{
    int x, y, k;

    for (y = 0; y < height; y++)
        for (x = radius; x < width - radius; x++) {
            work[y * width + x] = 0.0;
            for (k = -radius; k <= radius; k++)
                work[y * width + x] += taps[k + radius] * image[y * width + x + k];
        }

    for (x = radius; x < width - radius; x++)
        for (y = radius; y < height - radius; y++) {
            double sum = 0.0;
            for (k = -radius; k <= radius; k++)
                sum += taps[k + radius] * work[(y + k) * width + x];
            image[y * width + x] = sum;
        }
}

int main(void)
{
    int height = 3000, width = 3600, radius = 20;
    double *taps = random_array(2 * radius + 1, 0.0, 1.0 / radius);
    double *image = random_array(height * width, 0.0, 1.0);
    double *work = random_array(height * width, 0.0, 0.0);

    double start = now();
    kernel(height, width, radius, taps, image, work);
    double seconds = now() - start;

    report(seconds, checksum(image, height * width));
    return 0;
}
