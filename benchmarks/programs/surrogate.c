/* One dense layer of a neural surrogate model, applied to a batch of samples.
 * Style: size_t counters, float, a[i*n+j], an imperfect nest, and a branch. */
#include "bench.h"

void kernel(size_t samples, size_t inputs, size_t outputs,
            const float *x, const float *weight, const float *bias, float *y)
{
    for (size_t s = 0; s < samples; ++s) {
        for (size_t o = 0; o < outputs; ++o) {
            float activation = bias[o];
            for (size_t i = 0; i < inputs; ++i)
                activation += x[s * inputs + i] * weight[i * outputs + o];
            if (activation < 0.0f)
                activation *= 0.01f;
            y[s * outputs + o] = activation;
        }
    }
}

static float *random_floats(size_t count)
{
    float *values = allocate(count, sizeof(float));
    for (size_t i = 0; i < count; ++i)
        values[i] = (float)(uniform() - 0.5);
    return values;
}

int main(void)
{
    size_t samples = 1200, inputs = 780, outputs = 650;
    float *x = random_floats(samples * inputs);
    float *weight = random_floats(inputs * outputs);
    float *bias = random_floats(outputs);
    float *y = random_floats(samples * outputs);

    double start = now();
    kernel(samples, inputs, outputs, x, weight, bias, y);
    double seconds = now() - start;

    double sum = 0.0;
    for (size_t i = 0; i < samples * outputs; ++i)
        sum += (double)y[i] * (1 + i % 7);
    report(seconds, sum);
    return 0;
}
