// One LRU cache, beside a fully associative one of the same size that tells why it missed.
#pragma once

#include "per_line.hpp"
#include "program.hpp"

namespace hotloop {

// Memory starts at line 1, so 0 is free to mean "none".
using Line = std::uint32_t;

// The fully associative cache: a ring of lines by age, closed by entry 0.
class Recency {
public:
    enum class Was { never_seen, evicted, held };

    Recency(Int capacity, Int lines_of_memory) : links_(lines_of_memory + 1), room_(capacity) {}

    Was touch(Line line) {
        Links& own = links_[line];
        Was was = Was::held;
        if (own.older != own.newer || (own.older != EVICTED && is_in_short_ring(line))) {
            unlink(own);
        } else {
            was = own.older == EVICTED ? Was::evicted : Was::never_seen;
            make_room();
        }
        const Line newest = links_[0].older;
        own = {newest, 0};
        links_[newest].newer = line;
        links_[0].older = line;
        return was;
    }

    bool holds(Line line) const {
        const Links own = links_[line];
        return own.older != own.newer || is_in_short_ring(line);
    }

private:
    struct Links {
        Line older, newer;
    };
    static constexpr Line EVICTED = ~Line{0};

    // The only line of the ring has the same links as one that was never seen.
    bool is_in_short_ring(Line line) const { return links_[0].older == line; }

    void unlink(Links links) {
        links_[links.older].newer = links.newer;
        links_[links.newer].older = links.older;
    }

    void make_room() {
        if (room_ > 0) {
            room_--;
            return;
        }
        Links& oldest = links_[links_[0].newer];
        unlink(oldest);
        oldest = {EVICTED, EVICTED};
    }

    PerLine<Links> links_;
    Int room_;
};

class Level {
public:
    struct Totals {
        std::uint64_t misses[3] = {};  // By `Recency::Was`: cold, capacity and conflict.
        std::uint64_t write_backs = 0;
    };

    const int shift;
    std::vector<Totals> totals;  // By reference.

    Level(Shape shape, const Program& program)
        : shift(shape.shift()),
          totals(program.size()),
          sets_(shape.sets),
          ways_(shape.ways),
          inverse_(~std::uint64_t{0} / shape.sets + 1),
          tags_(shape.sets > 1 ? shape.lines() : 0),
          is_dirty_(shape.sets > 1 ? 1 : (program.end() >> shift) + 1),
          recency_(shape.lines(), program.end() >> shift) {}

    bool hits(Line line, int reference) {
        const Recency::Was was = recency_.touch(line);
        if (sets_ > 1 ? moves_to_front(line) : was == Recency::Was::held) return true;
        if (sets_ == 1) is_dirty_[line] = false;
        totals[reference].misses[static_cast<int>(was)]++;
        return false;
    }

    // Whether the write adds a write-back. That to a line which is not here passes through.
    bool dirties(Line line, int reference) {
        if (sets_ > 1) {
            Tag* const set = set_of(line);
            Tag* const tag = std::find_if(set, set + ways_, [&](Tag t) { return t >> 1 == line; });
            if (tag != set + ways_ && (std::exchange(*tag, *tag | 1) & 1)) return false;
        } else if (recency_.holds(line) && std::exchange(is_dirty_[line], true)) {
            return false;
        }
        totals[reference].write_backs++;
        return true;
    }

private:
    using Tag = std::uint32_t;  // Twice the line, plus 1 if it is dirty. A set has its newest first.

    // The remainder without a division (Lemire, Kaser and Kurz, 2019).
    Tag* set_of(Line line) {
        const auto set = static_cast<unsigned __int128>(inverse_ * line) * sets_ >> 64;
        return tags_.data() + static_cast<std::size_t>(set) * ways_;
    }

    bool moves_to_front(Line line) {
        Tag* const set = set_of(line);
        Tag moving = set[0];
        if (moving >> 1 == line) return true;
        for (std::size_t way = 1; way < ways_; way++) {
            std::swap(moving, set[way]);
            if (moving >> 1 == line) {
                set[0] = moving;
                return true;
            }
        }
        set[0] = line << 1;
        return false;
    }

    const std::uint64_t sets_, ways_, inverse_;
    std::vector<Tag> tags_;
    PerLine<bool> is_dirty_;  // With a single set, which needs no tags.
    Recency recency_;
};

}  // namespace hotloop
