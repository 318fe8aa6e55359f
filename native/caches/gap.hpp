// What is touched between two accesses to one line, and whether that evicts it.
#pragma once

#include "search.hpp"

namespace hotloop {

// The lines of a lattice: a run of bytes without a line's gap in it, repeated along some axes.
struct Runs {
    Int base, span = 0;
    std::array<std::pair<Int, Int>, MOST_DEPTH + 1> axes;  // Stride and count, the longest first.
    int rank = 0;
    bool overlaps = false;  // Whether two runs may share a line.

    Runs(const Lattice& lattice, Int line);
    double count() const;
};

// A set of lines that is quick to empty.
class LineSet {
public:
    void reset(Int most);
    Int size() const { return size_; }
    bool has(Int line) const { return slots_[find(line)].era == era_; }
    void add(Int line) {
        slots_[find(line)] = {line, era_};
        size_++;
    }

private:
    struct Slot {
        Int line = 0, era = 0;
    };
    std::size_t find(Int line) const;

    std::vector<Slot> slots_;
    std::size_t mask_ = 0;
    Int era_ = 0, size_ = 0;
};

class Gap {
public:
    explicit Gap(Search& search) : search_(search) {}

    void open(const Access& after, const Access& before, Int address, Int line);
    // Whether as many other lines of its set are touched as the set has ways.
    bool evicts(Shape shape, std::uint64_t seed);
    // Whether about this many other lines are touched at all.
    bool overflows(Int lines, std::uint64_t seed);

private:
    struct Part {
        Piece piece;
        Runs runs;
        Mask loose;
    };
    // The lines whose number leaves this remainder, up to a number that is enough to know.
    struct Query {
        Int modulus, remainder, enough;
    };

    Part part(const Piece& clipped) const;
    Int count(Query query);
    void collect(const Part& part, Query query, bool trusts_box);
    Int prime_near(Int wanted, std::uint64_t seed) const;

    Search& search_;
    std::vector<Part> parts_;
    LineSet found_;
    Int own_ = 0, line_ = 0;
    double least_lines_ = 0, most_lines_ = 0;
};

}  // namespace hotloop
