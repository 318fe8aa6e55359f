#include "search.hpp"

#include <cstdlib>

namespace hotloop {
namespace {

constexpr Int FAR = Int{1} << 60;

enum class Narrowed { to_nothing, not_at_all, somewhat };

// Keeps, from the longest stride down, the counter values from which the bytes can be reached.
Narrowed narrow(Piece& piece, Lattice& lattice, Interval bytes) {
    std::array<Int, MOST_DEPTH + 2> reach;  // Of the axes before each one.
    reach[0] = 0;
    for (int i = 0; i < lattice.rank; i++)
        reach[i + 1] = reach[i] + lattice.axes[i].stride * (lattice.axes[i].count - 1);
    Interval wanted{bytes.least - lattice.base, bytes.greatest - lattice.base};
    if (wanted.greatest < 0 || wanted.least > reach[lattice.rank]) return Narrowed::to_nothing;
    Narrowed result = Narrowed::not_at_all;
    for (int i = lattice.rank - 1; i >= 0; i--) {
        Lattice::Axis& axis = lattice.axes[i];
        const Interval kept = Interval{0, axis.count - 1} &
                              Interval{ceil_div(wanted.least - reach[i], axis.stride),
                                       floor_div(wanted.greatest, axis.stride)};
        if (kept.is_empty()) return Narrowed::to_nothing;
        wanted = wanted + kept * -axis.stride;
        if (axis.depth < 0 || kept.size() == axis.count) continue;
        Interval& range = piece.ranges[axis.depth];
        const Int origin = axis.is_reversed ? range.greatest : range.least;
        range = Interval{origin, origin} + kept * (axis.is_reversed ? -1 : 1);
        result = Narrowed::somewhat;
    }
    return result;
}

}  // namespace

Search::Search(const Program& program) : program(program), by_array_(program.arrays.size()) {
    for (const Domain& one : program.domains) {
        steering_.push_back(one.steering());
        for (const Domain& other : program.domains) {
            std::int8_t depth = 0;
            while (depth < std::min(one.depth(), other.depth()) &&
                   one.loops[depth].identity == other.loops[depth].identity)
                depth++;
            shared_.push_back(depth);
        }
    }
    for (int reference = 0; reference < program.size(); reference++) {
        by_array_[program.references[reference].array].push_back(reference);
        likely_source_.push_back(reference);
    }
}

Piece Search::whole(int reference) {
    Piece piece;
    piece.reference = reference;
    piece.ranges.fill({-FAR, FAR});
    return piece;
}

bool Search::clip(Piece& piece) {
    work++;
    const Domain& domain = program.domain(piece.reference);
    Ranges& ranges = piece.ranges;
    for (int depth = 0; depth < domain.depth(); depth++) {
        const Loop& loop = domain.loops[depth];
        ranges[depth] = ranges[depth] &
                        Interval{loop.first.over(ranges).least, loop.last.over(ranges).greatest};
        if (ranges[depth].is_empty()) return false;
    }
    return domain.guard.over(ranges).greatest >= 0;
}

Lattice Search::lattice(const Piece& piece) const {
    const Domain& domain = program.domain(piece.reference);
    const Ranges& ranges = piece.ranges;
    const Linear address(program.references[piece.reference].address, ranges);
    Lattice found;
    found.base = address.constant + address.bends.least;
    auto add = [&](Lattice::Axis axis) {
        int at = found.rank++;
        for (; at > 0 && found.axes[at - 1].stride > axis.stride; at--) found.axes[at] = found.axes[at - 1];
        found.axes[at] = axis;
    };
    if (address.bent) add({address.bend_step, (address.bends.size() - 1) / address.bend_step + 1, -1, false});
    Mask moving = 0, used = 0;
    for (int depth = 0; depth < domain.depth(); depth++) {
        const Int factor = address.factors[depth];
        found.base += (ranges[depth] * factor).least;
        if (ranges[depth].is_point()) continue;
        moving |= bit(depth);
        if (!factor) continue;
        used |= bit(depth);
        add({std::abs(factor), ranges[depth].size(), depth, factor < 0});
    }
    found.loose = address.bent;
    if (domain.guard.loops && domain.guard.over(ranges).least < 0) found.loose |= domain.guard.loops;
    // A counter that moves one loop's bounds only lengthens that axis, as a tile's does. One
    // that is in the address as well, or moves two loops, cuts corners off the box.
    for (int depth = domain.depth() - 1; depth > 0; depth--) {
        const Loop& loop = domain.loops[depth];
        if (!(used & bit(depth))) continue;
        Mask movers = 0;
        if (loop.first.loops & moving && loop.first.over(ranges).greatest > ranges[depth].least)
            movers |= loop.first.loops & moving;
        if (loop.last.loops & moving && loop.last.over(ranges).least < ranges[depth].greatest)
            movers |= loop.last.loops & moving;
        found.loose |= movers & used;
        used |= movers;
    }
    found.loose &= moving;
    return found;
}

std::optional<Access> Search::latest(Piece piece, Interval bytes, int halving) {
    Lattice box;
    for (Narrowed narrowed = Narrowed::somewhat; narrowed != Narrowed::not_at_all;) {
        if (is_spent() || !clip(piece)) return {};
        box = lattice(piece);
        narrowed = narrow(piece, box, bytes);
        if (narrowed == Narrowed::to_nothing) return {};
    }
    const Reference& reference = program.references[piece.reference];
    const int depths = program.domains[reference.domain].depth();
    auto part = [&](int depth, Interval range) {
        Piece smaller = piece;
        smaller.ranges[depth] = range;
        return smaller;
    };

    // The last values often serve, and then the search is over at once.
    Access last{piece.reference, {}};
    const Domain& domain = program.domains[reference.domain];
    bool is_inside = true;
    for (int depth = 0; depth < depths && is_inside; depth++) {
        const Interval range = piece.ranges[depth] & domain.range(depth, last.point);
        last.point[depth] = range.greatest;
        is_inside = !range.is_empty();
    }
    if (is_inside && domain.guard.at(last.point) >= 0) {
        const Int address = reference.address.at(last.point);
        if (bytes.least <= address && address <= bytes.greatest) return last;
    }

    int depth = 0;
    const Mask matters = steering_[reference.domain] | reference.address.loops;
    for (; depth < depths && (piece.ranges[depth].is_point() || !(matters & bit(depth))); depth++)
        piece.ranges[depth].least = piece.ranges[depth].greatest;
    if (depth == depths) return {};

    // A line that holds the end of one row and the start of the next leaves both rows whole.
    if (box.rank > 1) {
        const Lattice::Axis& rows = box.axes[box.rank - 1];
        if (rows.count == 2 && rows.depth > depth && rows.stride > bytes.size()) {
            const auto [low, high] = piece.ranges[rows.depth];
            const auto one = latest(part(rows.depth, {low, low}), bytes);
            const auto other = latest(part(rows.depth, {high, high}), bytes);
            return !one || (other && other->point > one->point) ? other : one;
        }
    }
    const Interval range = piece.ranges[depth];
    const Int cut = halving == depth ? range.middle() : range.greatest - 1;
    if (auto found = latest(part(depth, {cut + 1, range.greatest}), bytes, depth)) return found;
    return latest(part(depth, {range.least, cut}), bytes, depth);
}

std::optional<Access> Search::previous(const Access& access, Interval bytes, bool only_writes) {
    std::optional<Access> best;
    auto consider = [&](int reference) {
        if (only_writes && !program.references[reference].writes) return;
        std::optional<Access> found;
        between(reference, best ? &*best : nullptr, access,
                [&](const Piece& piece) { return (found = latest(piece, bytes)).has_value(); });
        if (found) best = found;
    };
    // A recent access, found early, leaves the other references little time to search.
    const int likely = only_writes ? access.reference : likely_source_[access.reference];
    consider(likely);
    for (int reference : by_array_[program.references[access.reference].array])
        if (reference != likely) consider(reference);
    if (best && !only_writes) likely_source_[access.reference] = best->reference;
    return best;
}

}  // namespace hotloop
