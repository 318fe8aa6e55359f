// Power iteration with a random sparse matrix. The argument is the number of steps.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

struct Matrix {
    std::vector<int> starts{0}, columns;
    std::vector<double> values;
};

static void multiply(const Matrix &a, const std::vector<double> &x, std::vector<double> &y)
{
    for (std::size_t row = 0; row < y.size(); row++) {
        double sum = 0;
        for (int at = a.starts[row]; at < a.starts[row + 1]; at++)
            sum += a.values[at] * x[a.columns[at]];
        y[row] = sum;
    }
}

int main(int argc, char **argv)
{
    const int n = 200000, steps = argc > 1 ? std::atoi(argv[1]) : 100;
    std::minstd_rand random(1);
    Matrix a;
    for (int row = 0; row < n; row++) {
        for (int left = 4 + random() % 12; left > 0; left--) {
            a.columns.push_back(random() % n);
            a.values.push_back(1.0 / left);
        }
        a.starts.push_back(a.columns.size());
    }
    std::vector<double> x(n, 1), y(n);
    double norm = 0;
    for (int t = 0; t < steps; t++) {
        multiply(a, x, y);
        norm = 0;
        for (double value : y) norm += value * value;
        norm = std::sqrt(norm);
        for (int row = 0; row < n; row++) x[row] = y[row] / norm;
    }
    std::printf("%.9g\n", norm);
}
