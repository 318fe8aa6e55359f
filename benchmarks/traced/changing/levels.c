/* One loop whose behaviour keeps changing: a wavelet transform in place, with doubling strides. */
#include <stdio.h>

enum { N = 1 << 18, STEPS = 80 };
static double signal[N];

__attribute__((noinline)) static void lift(int stride)
{
    for (int i = 0; i < N; i += 2 * stride) {
        double left = signal[i], right = signal[i + stride];
        signal[i] = 0.5 * (left + right);
        signal[i + stride] = 0.5 * (left - right);
    }
}

int main(void)
{
    for (int step = 0; step < STEPS; step++) {
        signal[step] = 1;
        for (int stride = 1; stride < N; stride *= 2)
            lift(stride);
    }
    printf("%g\n", signal[0]);
}
