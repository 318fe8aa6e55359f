// What the tracer records, and what a replay makes of it. Both have twins in Python.
#pragma once

#include "../caches/program.hpp"

namespace hotloop {

struct [[gnu::packed]] Access {
    std::uint64_t address;
    std::uint32_t word;

    bool writes() const { return word & 1; }
    bool follows_pointer() const { return word & 2; }
    bool is_subnormal() const { return word & 4; }
    int size() const { return word >> 3 & 31; }
    std::uint32_t site() const { return word >> 8; }
};

// One thread's part of a window.
struct Accesses {
    const Access* first;
    std::size_t size;
};

constexpr int MOST_LEVELS = 4, TLB = MOST_LEVELS, KEPT_STRIDES = 6;
constexpr int BUCKETS_PER_OCTAVE = 4, REUSE_BUCKETS = 28 * BUCKETS_PER_OCTAVE;

// What one site did on one thread, in the warm-up of a window or after it.
struct Tally {
    Int site, thread, is_warm_up, first, last, lowest, highest;
    std::array<Int, KEPT_STRIDES> strides, stride_counts;

    Int accesses, writes, bytes, splits, subnormals;
    Int zero_steps, unit_steps, short_steps, long_steps, gathers, chases;
    Int fetched_bytes, used_bytes, visited_bytes, ever_used_bytes, new_lines;
    Int false_sharing, true_sharing;
    // By level, and last for the TLB. A first touch is open until the window has filled that cache.
    std::array<Int, MOST_LEVELS + 1> misses, conflicts, open;
    std::array<Int, REUSE_BUCKETS> reuses;  // Of the misses in L1, by their distance in lines.
};

// Gives the lines of a sparse address space the numbers from 1 on.
class Numbering {
public:
    std::uint32_t size() const { return static_cast<std::uint32_t>(keys_.size() - 1); }

    // 0 if it has none.
    std::uint32_t find(std::uint64_t key) const { return table_[place(key)]; }

    std::uint32_t number(std::uint64_t key) {
        if (2 * keys_.size() > table_.size()) grow();
        std::uint32_t& entry = table_[place(key)];
        if (!entry) keys_.push_back(key), entry = size();
        return entry;
    }

private:
    std::size_t place(std::uint64_t key) const {
        const std::size_t mask = table_.size() - 1;
        std::size_t at = key * 0x9e3779b97f4a7c15 >> 32 & mask;
        while (table_[at] && keys_[table_[at]] != key) at = (at + 1) & mask;
        return at;
    }

    void grow() {
        table_.assign(4 * table_.size(), 0);
        for (std::uint32_t number = 1; number <= size(); number++) table_[place(keys_[number])] = number;
    }

    std::vector<std::uint64_t> keys_{0};
    std::vector<std::uint32_t> table_ = std::vector<std::uint32_t>(4096);
};

// The parts of its first line that an access covers, a bit for each 64th.
inline std::uint64_t parts_of(const Access& access, int shift) {
    const std::uint64_t line = std::uint64_t{1} << shift, offset = access.address & (line - 1);
    const auto first = offset << 6 >> shift;
    const auto last = ((std::min<std::uint64_t>(offset + access.size(), line) << 6) - 1) >> shift;
    return ~std::uint64_t{0} >> (63 - (last - first)) << first;
}

}  // namespace hotloop
