#include "footprints.hpp"

#include "scatter.hpp"

namespace hotloop {
namespace {

constexpr Int MOST_LINES = 4096, FEWEST_LINES = 256;  // Tried in one array.
constexpr Int WORK_PER_LINE = 2000, WORK_PER_ARRAY = 400'000;
constexpr double DENSE = 0.99;

// The lines from the lowest address that the references can reach to the highest.
Interval reach(Search& search, const std::vector<int>& references, int array, Int line) {
    const auto [start, end] = search.program.arrays[array];
    Interval bytes{end, start - 1};
    for (int reference : references)
        if (Piece piece = Search::whole(reference); search.clip(piece)) {
            const Interval own = search.program.references[reference].address.over(piece.ranges);
            bytes = {std::min(bytes.least, own.least), std::max(bytes.greatest, own.greatest)};
        }
    bytes = bytes & Interval{start, end - 1};
    return {bytes.least / line, bytes.greatest / line};
}

void settle(Search& search, int array, Int line, Int most_lines, std::vector<Counts>& counts) {
    std::vector<int> references;
    for (int reference = 0; reference < search.program.size(); reference++)
        if (search.program.references[reference].array == array) references.push_back(reference);
    const Interval lines = reach(search, references, array, line);
    if (lines.is_empty()) return;
    const Int tries = std::min(lines.size(), most_lines), give_up = search.work + WORK_PER_ARRAY;
    std::vector<double> found(references.size());
    double touched = 0;
    for (Int number = 0; number < tries; number++) {
        const Interval share{lines.least + lines.size() * number / tries,
                             lines.least + lines.size() * (number + 1) / tries - 1};
        const Int tried = Scatter(array, number).pick(share);
        for (std::size_t i = 0; i < references.size(); i++) {
            search.allow(WORK_PER_LINE);
            if (search.latest(Search::whole(references[i]), {tried * line, (tried + 1) * line - 1})) {
                found[i] += share.size();
                touched += share.size();
                break;
            }
            if (search.is_spent() || search.work > give_up) return;
        }
    }
    double from_accesses = 0;
    for (int reference : references) from_accesses += counts[reference].cold;
    const double density = touched / lines.size();
    const double noise = lines.size() * std::sqrt(density * (1 - density) / tries);
    const bool accesses_are_off = density * tries > 16 && std::abs(from_accesses - touched) > 3 * noise;
    if (tries == lines.size() || density >= DENSE || accesses_are_off)
        for (std::size_t i = 0; i < references.size(); i++) counts[references[i]].cold = found[i];
}

}  // namespace

void settle_cold_misses(Search& search, Int line, std::vector<Counts>& counts) {
    const auto arrays = static_cast<Int>(search.program.arrays.size());
    for (int array = 0; array < arrays; array++)
        settle(search, array, line, std::clamp(8 * MOST_LINES / arrays, FEWEST_LINES, MOST_LINES), counts);
}

}  // namespace hotloop
