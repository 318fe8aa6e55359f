// What analysis/caches hands over, and the figures that it gets back.
#pragma once

#include "form.hpp"

namespace hotloop {

// The program as the simulator plays it. Every loop counts up by 1.
struct Step {
    enum class Is { touch, repeat, when } is;
    int reference = 0;
    Form first, last;  // The test of a `when` is `first`.
    std::vector<Step> body, otherwise;
};

struct Loop {
    int identity;  // The same in every domain that the loop is part of.
    Form first, last;
};

// The iterations in which a reference runs. Its bounds may be tighter than those of the steps.
struct Domain {
    std::vector<Loop> loops;
    Form guard;

    int depth() const { return static_cast<int>(loops.size()); }
    Interval range(int depth, const Point& point) const {
        return {loops[depth].first.at(point), loops[depth].last.at(point)};
    }
    // The loops whose counters another bound, or the guard, names.
    Mask steering() const {
        Mask named = guard.loops;
        for (const Loop& loop : loops) named |= loop.first.loops | loop.last.loops;
        return named;
    }
};

struct Reference {
    Form address;
    int domain, array;
    bool writes;
};

struct Program {
    std::vector<Step> steps;
    std::vector<Reference> references;  // In the order of the text.
    std::vector<Domain> domains;
    std::vector<std::pair<Int, Int>> arrays;  // Start and end, rising. No two share a line.

    int size() const { return static_cast<int>(references.size()); }
    const Domain& domain(int reference) const { return domains[references[reference].domain]; }
    Int end() const { return arrays.empty() ? 0 : arrays.back().second; }
};

struct Shape {
    Int sets, ways, line;  // The line is a power of two.

    Int lines() const { return sets * ways; }
    int shift() const { return __builtin_ctzll(line); }
};

struct Counts {
    double cold = 0, capacity = 0, conflict = 0, write_backs = 0;
};

// By level, and then by reference.
using Table = std::vector<std::vector<Counts>>;

}  // namespace hotloop
