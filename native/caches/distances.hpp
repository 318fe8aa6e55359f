// The stack distance of every access.
#pragma once

#include <limits>

#include "level.hpp"
#include "streams.hpp"

namespace hotloop {

// The distances of one reference.
struct Reuse {
    Int minimum = std::numeric_limits<Int>::max(), maximum = -1;

    void add(Int distance, Int times);
    // Each distance, rounded down to 16 significant bits, and how often it occurred.
    std::vector<std::pair<Int, Int>> counts() const;

private:
    std::vector<Int> buckets_;
};

// The newest lines are in a short list. The others have a stamp, from when they left it, and a
// Fenwick tree counts the stamps that are later than a given one.
class Distances {
public:
    std::vector<Reuse> reuses;  // By reference.

    Distances(Int line, const Program& program);
    void sweep(const Streams& streams, Int passes);

    // For a caller that numbers the lines itself.
    explicit Distances(std::size_t lines) : line_(1), stamps_(lines) { renumber(); }
    Int touch(Line line);

private:
    static constexpr Int FRONT = 16;

    void play(const Streams& streams, Int pass, Int times);
    void stamp(Line line);
    Int unstamp(Line line);
    void add_to_tree(std::size_t word, int change);
    void renumber();

    Int line_;
    std::array<Line, FRONT> front_{};
    PerLine<std::uint32_t> stamps_;  // 0 for a line that has none.
    std::vector<Line> owners_;       // By stamp.
    std::vector<std::uint64_t> live_;
    std::vector<std::int32_t> tree_;  // Over the words of `live_`.
    std::uint32_t next_ = 1;
    Int stamped_ = 0;
};

}  // namespace hotloop
