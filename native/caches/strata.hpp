// Divides the accesses of a reference into parts that are sampled separately.
//
// Misses can be a millionth of the accesses, but they gather in known places: in the first
// iteration of a loop that reuses its data, on the edge of a triangle, and on the first of the
// consecutive accesses to one line.
#pragma once

#include "scatter.hpp"
#include "search.hpp"

namespace hotloop {

struct Draw {
    Access access;
    double weight;  // How many accesses it stands for.
};

class Stratum {
public:
    int reference;

    // Together they hold each access once.
    static std::vector<Stratum> all_of(const Program& program, int reference, Int line);

    // The first of some consecutive accesses to a line, and one of the others. Returns how many.
    int draw(Scatter scatter, std::array<Draw, 2>& draws) const;

private:
    enum class Part : char { all, first, later, middle, last };

    Stratum(const Program& program, int reference, Int line);
    Interval range(int depth, const Point& point) const;
    Int end_of_line(Point point, Int direction) const;

    const Domain* domain_;
    const Form* address_;
    int line_shift_;
    int along_line_ = -1;  // The loop that takes the shortest steps, if they are within a line.
    std::array<Part, MOST_DEPTH> parts_{};
};

}  // namespace hotloop
