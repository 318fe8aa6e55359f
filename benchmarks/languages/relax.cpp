// The same cache-hostile nest stands in each file of this folder.
#include <cstdio>
#include <cstdlib>
#include <vector>

class Field {
public:
    explicit Field(int n) : n_(n), cells_(static_cast<std::size_t>(n) * n) {}
    int size() const { return n_; }
    double &operator()(int i, int j) { return cells_[i * n_ + j]; }
    const double &operator()(int i, int j) const { return cells_[i * n_ + j]; }

private:
    int n_;
    std::vector<double> cells_;
};

static void relax(Field &u, const Field &source)
{
    const int n = u.size();
    for (int j = 1; j < n - 1; j++)
        for (int i = 1; i < n - 1; i++)
            u(i, j) = 0.9 * u(i, j) + 0.05 * (source(i, j - 1) + source(i, j + 1));
}

int main(int argc, char **argv)
{
    const int n = argc > 1 ? std::atoi(argv[1]) : 1500;
    Field u(n), source(n);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            source(i, j) = (i + 3 * j) % 17;
    for (int step = 0; step < 100; step++)
        relax(u, source);
    std::printf("%.6f\n", u(n / 2, n / 2));
}
