// Finds accesses by their address and their time, without running through the loops.
#pragma once

#include <optional>

#include "program.hpp"

namespace hotloop {

struct Access {
    int reference;
    Point point;
};

// The accesses of one reference whose counters lie in some ranges.
struct Piece {
    int reference;
    Ranges ranges;
};

// The addresses `base + stride * n + ...`, each `n` below its axis's count. Strides rise.
struct Lattice {
    struct Axis {
        Int stride, count;
        int depth;  // Negative for the axis of the atoms that bend.
        bool is_reversed;
    };
    Int base;
    std::array<Axis, MOST_DEPTH + 1> axes;
    int rank = 0;
    // The loops for whose sake it may hold addresses that the piece does not touch.
    Mask loose = 0;
};

class Search {
public:
    const Program& program;
    // Counts boxes looked at and lines tried. A query gives up when it reaches `deadline`.
    Int work = 0, deadline = 0;

    explicit Search(const Program& program);

    void allow(Int more) { deadline = work + more; }
    bool is_spent() const { return work >= deadline; }
    static Piece whole(int reference);

    // Cuts the ranges down to the loops' bounds. False if nothing is left.
    bool clip(Piece& piece);
    // The piece must be clipped.
    Lattice lattice(const Piece& piece) const;
    // The last access of the piece that falls into the bytes.
    std::optional<Access> latest(Piece piece, Interval bytes, int halving = -1);
    // The last access before this one, or the last write, that falls into the bytes.
    std::optional<Access> previous(const Access& access, Interval bytes, bool only_writes);

    // Calls `visit` with pieces that hold the reference's accesses strictly between the two,
    // latest first, until it returns true. Without `after`, they go back to the start.
    template <class Visit>
    bool between(int reference, const Access* after, const Access& before, Visit&& visit) {
        const End low{after, after ? shared_loops(reference, after->reference) : 0};
        const End high{&before, shared_loops(reference, before.reference)};
        if (!high.shared && reference >= before.reference) return false;
        if (after && !low.shared && reference <= after->reference) return false;
        Piece piece = whole(reference);
        return split(piece, 0, low, high, visit);
    }

private:
    struct End {
        const Access* access;  // Null once an outer counter has settled the order.
        int shared;
    };

    template <class Visit>
    bool split(Piece& piece, int depth, End low, End high, Visit& visit) {
        if (low.access && depth == low.shared) {
            if (piece.reference <= low.access->reference) return false;
            low.access = nullptr;
        }
        if (high.access && depth == high.shared) {
            if (piece.reference >= high.access->reference) return false;
            high.access = nullptr;
        }
        if (!low.access && !high.access) return visit(piece);
        const Interval all = piece.ranges[depth];
        const Int first = low.access ? low.access->point[depth] : all.least;
        const Int last = high.access ? high.access->point[depth] : all.greatest;
        auto within = [&](Interval range, End from, End to) {
            piece.ranges[depth] = range;
            const bool stops = !range.is_empty() && split(piece, depth + 1, from, to, visit);
            piece.ranges[depth] = all;
            return stops;
        };
        if (first == last) return within({first, first}, low, high);
        return (high.access && within({last, last}, {}, high)) ||
               within({first + 1, last - 1}, {}, {}) ||
               (low.access && within({first, first}, low, {}));
    }

    int shared_loops(int one, int other) const {
        const auto row = static_cast<std::size_t>(program.references[one].domain);
        return shared_[row * program.domains.size() + program.references[other].domain];
    }

    std::vector<std::int8_t> shared_;         // By pair of domains.
    std::vector<Mask> steering_;              // By domain.
    std::vector<std::vector<int>> by_array_;  // References.
    std::vector<int> likely_source_;          // By reference: where its last reuse came from.
};

}  // namespace hotloop
