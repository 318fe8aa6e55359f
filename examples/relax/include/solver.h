#pragma once

#include <vector>

// Values on a square grid, row by row.
class Field {
public:
    explicit Field(int side) : side_(side), values_(static_cast<std::size_t>(side) * side) {}

    int side() const { return side_; }
    double &operator()(int row, int column) { return values_[row * side_ + column]; }
    double operator()(int row, int column) const { return values_[row * side_ + column]; }

private:
    int side_;
    std::vector<double> values_;
};

// One damped Jacobi sweep. The edges keep their values.
void relax(Field &next, const Field &potential, const Field &charge);
