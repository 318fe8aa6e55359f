#include "distances.hpp"

namespace hotloop {
namespace {

constexpr int PRECISION = 16;
constexpr Int HALF = Int{1} << (PRECISION - 1);

}  // namespace

void Reuse::add(Int distance, Int times) {
    minimum = std::min(minimum, distance);
    maximum = std::max(maximum, distance);
    const int dropped = std::max(0, 64 - __builtin_clzll(distance | 1) - PRECISION);
    const auto bucket = static_cast<std::size_t>(dropped * HALF + (distance >> dropped));
    if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
    buckets_[bucket] += times;
}

std::vector<std::pair<Int, Int>> Reuse::counts() const {
    std::vector<std::pair<Int, Int>> found;
    for (Int bucket = 0; bucket < static_cast<Int>(buckets_.size()); bucket++) {
        const Int dropped = std::max<Int>(0, bucket / HALF - 1);
        if (buckets_[bucket]) found.emplace_back((bucket - dropped * HALF) << dropped, buckets_[bucket]);
    }
    return found;
}

Distances::Distances(Int line, const Program& program)
    : reuses(program.size()), line_(line), stamps_(program.end() / line + 1) {
    renumber();
}

void Distances::sweep(const Streams& streams, Int passes) {
    const bool skips = lingers(streams, line_);
    for (Int pass = 0; pass < passes; pass++) {
        play(streams, pass, 1);
        // All repetitions of a pass have the same distances.
        if (const Int times = skips ? repeats(streams, pass, line_, passes - 1 - pass) : 0) {
            play(streams, pass, times);
            pass += times;
        }
    }
}

void Distances::play(const Streams& streams, Int pass, Int times) {
    const int shift = __builtin_ctzll(line_);
    for (const Stream& stream : streams) {
        const Int address = stream.address + pass * stream.stride;
        const Int distance = touch(static_cast<Line>(address >> shift));
        if (distance >= 0) reuses[stream.reference].add(distance, times);
    }
}

// Negative for a first access.
Int Distances::touch(Line line) {
    Line moving = line;
    for (Int distance = 0; distance < FRONT; distance++) {
        std::swap(moving, front_[distance]);
        if (moving == line) return distance;
    }
    const Int distance = stamps_[line] ? FRONT + unstamp(line) : -1;
    if (moving) stamp(moving);
    return distance;
}

// The tree leaves out the word that is being filled, which saves updating it for each stamp.
void Distances::stamp(Line line) {
    if (next_ == owners_.size()) renumber();
    stamps_[line] = next_;
    owners_[next_] = line;
    const std::size_t word = next_ / 64;
    live_[word] |= std::uint64_t{1} << next_ % 64;
    stamped_++;
    if (++next_ % 64 == 0) add_to_tree(word, __builtin_popcountll(live_[word]));
}

// Returns the number of later stamps.
Int Distances::unstamp(Line line) {
    const std::uint32_t own = std::exchange(stamps_[line], 0);
    const std::size_t word = own / 64;
    const std::uint64_t own_bit = std::uint64_t{1} << own % 64;
    live_[word] ^= own_bit;
    Int earlier = __builtin_popcountll(live_[word] & (own_bit - 1));
    for (std::size_t node = word; node > 0; node &= node - 1) earlier += tree_[node];
    if (word != next_ / 64) add_to_tree(word, -1);
    return --stamped_ - earlier;
}

void Distances::add_to_tree(std::size_t word, int change) {
    for (std::size_t node = word + 1; node < tree_.size(); node += node & -node) tree_[node] += change;
}

void Distances::renumber() {
    std::vector<Line> lines;
    for (std::uint32_t old = 1; old < next_; old++)
        if (live_[old / 64] >> old % 64 & 1) lines.push_back(owners_[old]);
    const std::size_t words = lines.size() / 16 + 64;
    owners_.assign(words * 64, 0);
    live_.assign(words, 0);
    tree_.assign(words + 1, 0);
    next_ = 1;
    stamped_ = 0;
    for (Line line : lines) stamp(line);
}

}  // namespace hotloop
