// Levels of which each is fed by the misses of the one before.
#pragma once

#include "level.hpp"
#include "streams.hpp"

namespace hotloop {

class Hierarchy {
public:
    std::vector<Level> levels;

    Hierarchy(const std::vector<Shape>& shapes, const Program& program) : first_(shapes.at(0)) {
        for (Shape shape : shapes) levels.emplace_back(shape, program);
    }

    void sweep(const Streams& streams, Int passes) {
        const bool skips = lingers(streams, first_.line);
        const bool always_fits = static_cast<Int>(streams.size()) <= first_.ways;
        Level& nearest = levels[0];
        Line newest = newest_;
        for (Int pass = 0; pass < passes; pass++) {
            bool all_hit = true;
            for (const Stream& stream : streams) {
                const Int address = stream.address + pass * stream.stride;
                const auto line = static_cast<Line>(address >> nearest.shift);
                if (line != newest && !nearest.hits(line, stream.reference)) {
                    all_hit = false;
                    fetch(address, stream.reference);
                }
                newest = line;
                if (stream.writes && nearest.dirties(line, stream.reference))
                    write_on(address, stream.reference);
            }
            // Once all its lines are held, the same pass again hits and changes no order.
            if (skips && (all_hit || always_fits))
                pass += repeats(streams, pass, first_.line, passes - 1 - pass);
        }
        newest_ = newest;
    }

private:
    void fetch(Int address, int reference) {
        for (auto level = levels.begin() + 1; level != levels.end(); ++level)
            if (level->hits(static_cast<Line>(address >> level->shift), reference)) return;
    }

    void write_on(Int address, int reference) {
        for (auto level = levels.begin() + 1; level != levels.end(); ++level)
            if (!level->dirties(static_cast<Line>(address >> level->shift), reference)) return;
    }

    Shape first_;
    Line newest_ = 0;
};

}  // namespace hotloop
