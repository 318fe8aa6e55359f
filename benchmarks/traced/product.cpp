// A matrix product that walks down columns, through a class.
#include <cstdio>
#include <vector>

class Matrix {
public:
    Matrix(int n, double value) : n_(n), cells_(n * n, value) {}
    double& operator()(int i, int j) { return cells_[i * n_ + j]; }
    double operator()(int i, int j) const { return cells_[i * n_ + j]; }

private:
    int n_;
    std::vector<double> cells_;
};

[[gnu::noinline]] void multiply(int n, const Matrix& left, const Matrix& right, Matrix& product) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += left(i, k) * right(k, j);
            product(i, j) = sum;
        }
}

int main() {
    const int n = 320;
    Matrix left(n, 1), right(n, 2), product(n, 0);
    multiply(n, left, right, product);
    std::printf("%g\n", product(1, 1));
}
