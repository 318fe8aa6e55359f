#include "gap.hpp"

#include "scatter.hpp"

namespace hotloop {
namespace {

constexpr Int NONE = -1;
constexpr int MOST_FALSE_LINES = 6;
constexpr Int COARSE_SHARE = 24, FINE_SHARE = 512;

// The least x <= limit with low <= step * x mod modulus <= high, as in Euclid's algorithm.
// 0 < low <= high < modulus, and step < modulus.
Int first_multiple(Int step, Int modulus, Int low, Int high, Int limit) {
    if (step == 0) return NONE;
    Int x = ceil_div(low, step);
    if (step * x > high) {
        const Int most_turns = step * limit / modulus;
        if (most_turns == 0) return NONE;
        const Int turns =
            first_multiple(modulus % step, step, step - high % step, step - low % step, most_turns);
        if (turns == NONE) return NONE;
        x = ceil_div(low + modulus * turns, step);
    }
    return x <= limit ? x : NONE;
}

// Calls `visit` with each line of the runs that has the remainder, until it returns true.
template <class Visit>
bool each_line(const Runs& runs, int axis, Int base, Int line, Int modulus, Int remainder,
               Search& search, Visit& visit) {
    if (axis < 0) {
        const int shift = __builtin_ctzll(line);
        const Int first = base >> shift, last = (base + runs.span) >> shift;
        for (Int one = first + modulo(remainder - first, modulus); one <= last; one += modulus)
            if (visit(one)) return true;
        return false;
    }
    const auto [stride, count] = runs.axes[axis];
    const Int period = modulus * line, window = runs.span + line - 1;
    for (Int n = 0; n < count; n++) {
        if (++search.work >= search.deadline) return true;
        if (axis == 0 && window < period - 1) {
            // A run has such a line if its end is at most `window` bytes past that line's start.
            const Int past = modulo(base + n * stride + runs.span - remainder * line, period);
            if (past > window) {
                const Int skipped = first_multiple(stride % period, period, period - past,
                                                   period - past + window, count - 1 - n);
                if (skipped == NONE) return false;
                n += skipped;
            }
        }
        if (each_line(runs, axis - 1, base + n * stride, line, modulus, remainder, search, visit))
            return true;
    }
    return false;
}

bool is_prime(Int number) {
    for (Int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return false;
    return true;
}

}  // namespace

Runs::Runs(const Lattice& lattice, Int line) : base(lattice.base) {
    Int reach = 0;
    for (int i = 0; i < lattice.rank; i++) {
        const Int stride = lattice.axes[i].stride, count = lattice.axes[i].count;
        if (rank == 0 && stride <= span + line) {
            span += stride * (count - 1);
        } else if (auto* last = rank ? &axes[rank - 1] : nullptr;
                   last && stride <= last->first * last->second && stride % last->first == 0) {
            last->second += stride / last->first * (count - 1);
        } else {
            overlaps |= stride < reach + line;
            axes[rank++] = {stride, count};
        }
        reach += stride * (count - 1);
    }
    auto is_shorter = [](auto one, auto other) { return one.second < other.second; };
    if (rank > 1) std::swap(axes[0], *std::max_element(axes.begin(), axes.begin() + rank, is_shorter));
}

double Runs::count() const {
    double product = 1;
    for (int axis = 0; axis < rank; axis++) product *= axes[axis].second;
    return product;
}

void LineSet::reset(Int most) {
    std::size_t size = 16;
    while (size < 4 * static_cast<std::size_t>(most)) size *= 2;
    if (size > slots_.size()) slots_.resize(size);
    mask_ = size - 1;
    era_++;
    size_ = 0;
}

std::size_t LineSet::find(Int line) const {
    std::size_t slot = (static_cast<std::uint64_t>(line) * 0x9e3779b97f4a7c15 >> 32) & mask_;
    while (slots_[slot].era == era_ && slots_[slot].line != line) slot = (slot + 1) & mask_;
    return slot;
}

Gap::Part Gap::part(const Piece& clipped) const {
    const Lattice lattice = search_.lattice(clipped);
    return {clipped, Runs(lattice, line_), lattice.loose};
}

void Gap::open(const Access& after, const Access& before, Int address, Int line) {
    own_ = address / line;
    line_ = line;
    parts_.clear();
    least_lines_ = most_lines_ = 0;
    for (int reference = 0; reference < search_.program.size(); reference++)
        search_.between(reference, &after, before, [&](Piece piece) {
            if (search_.clip(piece)) parts_.push_back(part(piece));
            return false;
        });
    const int shift = __builtin_ctzll(line);
    for (const auto& [piece, runs, loose] : parts_) {
        most_lines_ += runs.count() * (((runs.span + line - 1) >> shift) + 1);
        if (!loose && !runs.overlaps)
            least_lines_ = std::max(least_lines_, runs.count() * ((runs.span >> shift) + 1) - 1);
    }
}

bool Gap::evicts(Shape shape, std::uint64_t seed) {
    if (most_lines_ < shape.ways) return false;
    if (shape.sets == 1) return overflows(shape.ways, seed);
    return count({shape.sets, own_ % shape.sets, shape.ways}) >= shape.ways;
}

// Counts one line in so many, and more of them if that leaves the answer in doubt.
bool Gap::overflows(Int lines, std::uint64_t seed) {
    if (most_lines_ < lines || least_lines_ >= lines) return least_lines_ >= lines;
    auto estimate = [&](Int share, Int enough) {
        const Int modulus = lines > share ? prime_near(lines / share, seed) : 1;
        const auto remainder = static_cast<Int>(mixed(seed) % modulus);
        return modulus * count({modulus, remainder, ceil_div(enough, modulus)});
    };
    const Int ample = lines + lines / 2, coarse = estimate(COARSE_SHARE, ample);
    if (coarse >= ample || coarse < lines * 2 / 3) return coarse >= ample;
    return estimate(FINE_SHARE, lines) >= lines;
}

// One that divides no stride, so that the rows of an array take all remainders in turn.
Int Gap::prime_near(Int wanted, std::uint64_t seed) const {
    for (Int prime = std::max<Int>(3, wanted + seed % (wanted / 4 + 1));; prime++) {
        auto resonates = [&](const Part& part) {
            return std::any_of(part.runs.axes.begin(), part.runs.axes.begin() + part.runs.rank,
                               [&](auto axis) { return axis.first % prime == 0; });
        };
        if (is_prime(prime) && std::none_of(parts_.begin(), parts_.end(), resonates)) return prime;
    }
}

// Boxes that hold too much are first taken as they are: that is quick, and often too few anyway.
Int Gap::count(Query query) {
    const bool has_loose =
        std::any_of(parts_.begin(), parts_.end(), [](const Part& part) { return part.loose; });
    auto gather = [&](bool loose, bool trusts_box) {
        for (const Part& part : parts_)
            if (found_.size() < query.enough && (part.loose != 0) == loose)
                collect(part, query, trusts_box);
        return found_.size() >= query.enough;
    };
    found_.reset(query.enough);
    if (gather(false, true) || !has_loose || !gather(true, true) || query.enough > 2 * FINE_SHARE)
        return search_.is_spent() ? query.enough : found_.size();
    found_.reset(query.enough);
    if (!gather(false, true)) gather(true, false);
    // Only a gap with a great deal in it can use up the work.
    return search_.is_spent() ? query.enough : found_.size();
}

void Gap::collect(const Part& whole, Query query, bool trusts_box) {
    int false_lines = 0;
    auto visit = [&](Int line) {
        search_.work++;
        if (line == own_ || found_.has(line)) return false;
        const Interval bytes{line * line_, (line + 1) * line_ - 1};
        if (!trusts_box && whole.loose && !search_.latest(whole.piece, bytes))
            return ++false_lines == MOST_FALSE_LINES;
        found_.add(line);
        return found_.size() >= query.enough;
    };
    const Runs& runs = whole.runs;
    each_line(runs, runs.rank - 1, runs.base, line_, query.modulus, query.remainder, search_, visit);
    if (false_lines < MOST_FALSE_LINES) return;
    // The boxes of the two halves fit more closely.
    const int depth = __builtin_ctz(whole.loose);
    const Interval range = whole.piece.ranges[depth];
    for (Interval half : {Interval{range.middle() + 1, range.greatest}, {range.least, range.middle()}}) {
        Piece piece = whole.piece;
        piece.ranges[depth] = half;
        if (found_.size() < query.enough && !search_.is_spent() && search_.clip(piece))
            collect(part(piece), query, false);
    }
}

}  // namespace hotloop
