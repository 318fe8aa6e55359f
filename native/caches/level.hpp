// One LRU cache, beside a fully associative one of the same size that tells why it missed.
//
// Each line of memory remembers where it was last put, so that nothing is ever searched for.
#pragma once

#include "per_line.hpp"
#include "program.hpp"

namespace hotloop {

// Memory starts at line 1, so 0 is free to mean "none".
using Line = std::uint32_t;

// Either place is out of date if another line is there by now.
struct Whereabouts {
    std::uint32_t slot;  // 0 if the line was never touched.
    std::uint32_t in_queue;
};

// The fully associative cache: a queue of lines by age, in which a hit leaves a hole.
class Recency {
public:
    explicit Recency(Int capacity)
        : room_(capacity), queue_(std::size_t{2} << (64 - __builtin_clzll((capacity - 1) | 2047))), mask_(queue_.size() - 1) {}

    bool hits(Line line, const PerLine<Whereabouts>& where) {
        Line* const queue = queue_.data();
        const std::size_t mask = mask_, was_at = where[line].in_queue;
        const bool is_held = queue[was_at] == line;
        if (is_held) {
            queue[was_at] = 0;
        } else if (room_ > 0) {
            room_--;
        } else {
            while (!queue[oldest_ & mask]) oldest_++;
            queue[oldest_++ & mask] = 0;
        }
        push(line, where);
        if (next_ - oldest_ > mask) close_holes(where);
        return is_held;
    }

private:
    void push(Line line, const PerLine<Whereabouts>& where) {
        const std::size_t at = next_++ & mask_;
        queue_[at] = line;
        where[line].in_queue = static_cast<std::uint32_t>(at);
    }

    [[gnu::noinline]] void close_holes(const PerLine<Whereabouts>& where) {
        const std::size_t end = std::exchange(next_, oldest_);
        for (std::size_t at = oldest_; at != end; at++)
            if (const Line line = std::exchange(queue_[at & mask_], 0)) push(line, where);
    }

    Int room_;
    std::vector<Line> queue_;
    std::size_t mask_, oldest_ = 0, next_ = 0;
};

class Level {
public:
    struct Totals {
        Int cold = 0, capacity = 0, conflict = 0, write_backs = 0;
    };

    const int shift;
    std::vector<Totals> totals;  // By reference.

    Level(Shape shape, const Program& program)
        : shift(shape.shift()),
          totals(program.size()),
          sets_(shape.sets),
          inverse_(~std::uint64_t{0} / shape.sets + 1),
          slots_(shape.lines() + 1),
          newest_(shape.sets),
          where_((program.end() >> shift) + 1),
          recency_(shape.lines()) {
        // Neighbouring sets lie side by side, because neighbouring lines go to them.
        auto slot = [&](Int set, Int way) { return 1 + set + modulo(way, shape.ways) * shape.sets; };
        for (Int way = 0; way < shape.ways; way++) {
            const auto [own, older, newer] = std::array{slot(0, way), slot(0, way - 1), slot(0, way + 1)};
            for (Int set = 0; set < shape.sets; set++)
                slots_[own + set] = {0, std::uint32_t(older + set), std::uint32_t(newer + set)};
        }
        for (Int set = 0; set < shape.sets; set++) newest_[set] = slot(set, 0);
    }

    [[gnu::always_inline]] bool hits(Line line, int reference) {
        const std::uint32_t slot = where_[line].slot;
        const bool is_recent = recency_.hits(line, where_);
        std::uint32_t& newest = newest_[set_of(line)];
        if (slots_[slot].tag >> 1 == line) {
            if (slot != newest) make_newest(slot, newest);
            return true;
        }
        where_[line].slot = newest = slots_[newest].newer;
        slots_[newest].tag = line << 1;
        Totals& own = totals[reference];
        (is_recent ? own.conflict : slot ? own.capacity : own.cold)++;
        return false;
    }

    // Whether the write adds a write-back. That to a line which is not here passes through.
    bool dirties(Line line, int reference) {
        std::uint32_t& tag = slots_[where_[line].slot].tag;
        if (tag == (line << 1 | 1)) return false;
        if (tag == line << 1) tag |= 1;
        totals[reference].write_backs++;
        return true;
    }

private:
    // The slots of a set form a ring by age, in which the oldest comes after the newest.
    struct Slot {
        std::uint32_t tag;  // Twice the line, plus 1 if it is dirty.
        std::uint32_t older, newer;
    };

    // The remainder without a division (Lemire, Kaser and Kurz, 2019).
    std::size_t set_of(Line line) const {
        return static_cast<unsigned __int128>(inverse_ * line) * sets_ >> 64;
    }

    void make_newest(std::uint32_t slot, std::uint32_t& newest) {
        const std::uint32_t second = std::exchange(newest, slot), oldest = slots_[second].newer;
        if (slot == oldest) return;
        Slot& own = slots_[slot];
        slots_[own.older].newer = own.newer;
        slots_[own.newer].older = own.older;
        own.older = second;
        slots_[second].newer = slot;
        own.newer = oldest;
        slots_[oldest].older = slot;
    }

    const std::uint64_t sets_, inverse_;
    std::vector<Slot> slots_;
    std::vector<std::uint32_t> newest_;  // By set.
    PerLine<Whereabouts> where_;
    Recency recency_;
};

}  // namespace hotloop
