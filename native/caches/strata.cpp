#include "strata.hpp"

namespace hotloop {
namespace {

constexpr std::size_t MOST_STRATA = 36;
constexpr Int SHORT_LOOP = 8;  // Its first iteration is drawn often enough anyway.
constexpr Int SHORT_EDGE = 128;

// The most iterations that each loop has at a few places.
Point lengths(const Domain& domain) {
    Point longest{}, point{};
    for (std::uint64_t number = 0; number < 16; number++) {
        Scatter scatter(0, number);
        for (int depth = 0; depth < domain.depth(); depth++) {
            const Interval range = domain.range(depth, point);
            if (range.is_empty()) break;
            longest[depth] = std::max(longest[depth], range.size());
            point[depth] = scatter.pick(range);
        }
    }
    return longest;
}

// Whether another loop can undo its steps, as in `a[i + j]`, or it has a slanting edge.
bool has_edges(const Domain& domain, const Form& address, int depth, const Point& length) {
    const Loop& loop = domain.loops[depth];
    if (loop.first.loops | loop.last.loops | (address.loops_in_atoms & bit(depth))) return true;
    const double own = std::abs(address.slope(depth));
    for (int other = 0; other < domain.depth(); other++) {
        const double theirs = std::abs(address.slope(other));
        if (other != depth && 2 * own < theirs * length[other] && 2 * theirs < own * length[depth])
            return true;
    }
    return false;
}

}  // namespace

Stratum::Stratum(const Program& program, int reference, Int line)
    : reference(reference),
      domain_(&program.domain(reference)),
      address_(&program.references[reference].address),
      line_shift_(__builtin_ctzll(line)) {
    double shortest = line;
    for (int depth = domain_->depth() - 1; depth >= 0; depth--) {
        const double step = std::abs(address_->slope(depth));
        if (step > 0 && step < shortest) {
            shortest = step;
            along_line_ = depth;
        }
    }
}

std::vector<Stratum> Stratum::all_of(const Program& program, int reference, Int line) {
    const Domain& domain = program.domain(reference);
    const Form& address = program.references[reference].address;
    const Point length = lengths(domain);
    std::vector<Stratum> strata{Stratum(program, reference, line)};
    Mask divided = 0;
    auto divide = [&](int depth, std::initializer_list<Part> parts) {
        if (divided & bit(depth) || strata.size() * parts.size() > MOST_STRATA) return;
        divided |= bit(depth);
        std::vector<Stratum> finer;
        for (Stratum stratum : strata)
            for (Part part : parts) {
                stratum.parts_[depth] = part;
                finer.push_back(stratum);
            }
        strata = std::move(finer);
    };
    // A loop over tiles is not in the address, but moves the bounds of one that is.
    Mask moving = address.loops;
    for (int depth = domain.depth() - 1; depth >= 0; depth--) {
        const Loop& loop = domain.loops[depth];
        if (moving & bit(depth)) moving |= loop.first.loops & loop.last.loops;
    }
    for (Int shortest : {SHORT_LOOP, Int{1}}) {
        for (int depth = 0; depth < domain.depth(); depth++)
            if (!(moving & bit(depth)) && length[depth] > shortest)
                divide(depth, {Part::first, Part::later});
        for (int depth = 0; depth < domain.depth(); depth++)
            if (address.loops & bit(depth) && length[depth] > SHORT_EDGE &&
                has_edges(domain, address, depth, length))
                divide(depth, {Part::first, Part::middle, Part::last});
    }
    return strata;
}

Interval Stratum::range(int depth, const Point& point) const {
    const auto [first, last] = domain_->range(depth, point);
    switch (parts_[depth]) {
        case Part::first: return {first, std::min(first, last)};
        case Part::later: return {first + 1, last};
        case Part::middle: return {first + 1, last - 1};
        case Part::last: return {std::max(first + 1, last), last};
        default: return {first, last};
    }
}

// The furthest value of the counter that stays in the stratum and on the same line.
Int Stratum::end_of_line(Point point, Int direction) const {
    const Int start = point[along_line_], line = address_->at(point) >> line_shift_;
    auto stays = [&](Int distance) {
        point[along_line_] = start + direction * distance;
        if (address_->at(point) >> line_shift_ != line) return false;
        for (int depth = along_line_; depth < domain_->depth(); depth++)
            if ((range(depth, point) & Interval{point[depth], point[depth]}).is_empty()) return false;
        return true;
    };
    Int inside = 0, outside = 1;
    for (; stays(outside); outside *= 2) inside = outside;
    while (outside - inside > 1) {
        const Int middle = (inside + outside) / 2;
        (stays(middle) ? inside : outside) = middle;
    }
    return start + direction * inside;
}

int Stratum::draw(Scatter scatter, std::array<Draw, 2>& draws) const {
    Point point{};
    double weight = 1;
    for (int depth = 0; depth < domain_->depth(); depth++) {
        const Interval values = range(depth, point);
        if (values.is_empty()) return 0;
        point[depth] = scatter.pick(values);
        weight *= values.size();
    }
    int drawn = 0;
    auto keep = [&](double share) {
        if (domain_->guard.at(point) >= 0) draws[drawn++] = {{reference, point}, weight * share};
    };
    if (along_line_ < 0) {
        keep(1);
        return drawn;
    }
    const Interval run{end_of_line(point, -1), end_of_line(point, 1)};
    point[along_line_] = run.least;
    keep(1.0 / run.size());
    if (!run.is_point()) {
        point[along_line_] = scatter.pick({run.least + 1, run.greatest});
        keep(1 - 1.0 / run.size());
    }
    return drawn;
}

}  // namespace hotloop
