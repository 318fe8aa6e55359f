#include "sampling.hpp"

#include "footprints.hpp"
#include "gap.hpp"
#include "strata.hpp"

namespace hotloop {
namespace {

constexpr Int WORK_PER_QUERY = 30'000;
constexpr Int WORK_PER_DRAW = 4;
constexpr Int FEWEST_DRAWS = 2, FIRST_DRAWS = 32;
// Why a line missed is dearer to find than that it did, so later draws ask only now and then.
constexpr Int ALWAYS_EXPLAINED = 24, THEN_ONE_IN = 11;
constexpr double WRITE_BACK_WORTH = 0.3;
// Squared, and relative to the total. It takes draws as random, so the true error is less.
constexpr double GOOD_ENOUGH = 1e-6;

struct Moments {
    double sum = 0, squares = 0;

    void add(double value) {
        sum += value;
        squares += value * value;
    }
    double variance(double count) const { return squares / count - sum * sum / (count * count); }
};

// Sums of weights at one level.
struct Sums {
    Moments misses, write_backs;
    double cold = 0, capacity = 0, conflict = 0;  // The last two only of the explained misses.
    Int explained = 0;
};

struct Survey {
    Stratum stratum;
    std::vector<Sums> levels;
    Int draws = 0, work = 0;
    double weight = 0;
};

class Sampler {
public:
    Sampler(const Program& program, const std::vector<Shape>& shapes)
        : program_(program), shapes_(shapes), search_(program), gap_(search_) {
        for (int reference = 0; reference < program.size(); reference++)
            for (const Stratum& stratum : Stratum::all_of(program, reference, shapes[0].line))
                surveys_.push_back({stratum, std::vector<Sums>(shapes.size())});
    }

    Table run(Int work) {
        for (Int round = 0; round < FEWEST_DRAWS || (round < FIRST_DRAWS && search_.work < work / 2); round++)
            for (Survey& survey : surveys_) draw(survey);
        while (search_.work < work) {
            Survey* const survey = most_rewarding();
            if (!survey) break;
            for (Int more = survey->draws / 2; more >= 0 && search_.work < work; more--) draw(*survey);
        }
        return table();
    }

private:
    void draw(Survey& survey) {
        const Int start = search_.work;
        search_.work += WORK_PER_DRAW;
        const std::uint64_t seed = mixed(&survey - surveys_.data());
        std::array<Draw, 2> draws;
        const int drawn = survey.stratum.draw(Scatter(seed, survey.draws), draws);
        missed_.assign(shapes_.size(), 0);
        dirtied_.assign(shapes_.size(), 0);
        for (int i = 0; i < drawn; i++) {
            survey.weight += draws[i].weight;
            judge(survey, draws[i], mixed(seed + survey.draws));
        }
        for (std::size_t level = 0; level < shapes_.size(); level++) {
            survey.levels[level].misses.add(missed_[level]);
            survey.levels[level].write_backs.add(dirtied_[level]);
        }
        survey.draws++;
        survey.work += search_.work - start;
    }

    void judge(Survey& survey, const Draw& draw, std::uint64_t seed) {
        each_miss(draw.access, false, seed, [&](std::size_t level, bool is_first) {
            Sums& sums = survey.levels[level];
            missed_[level] += draw.weight;
            if (is_first) {
                sums.cold += draw.weight;
            } else if (sums.explained < ALWAYS_EXPLAINED || seed % THEN_ONE_IN == 0) {
                sums.explained++;
                search_.allow(WORK_PER_QUERY);
                const Shape shape = shapes_[level];
                const bool is_full = shape.sets == 1 || gap_.overflows(shape.lines(), seed);
                (is_full ? sums.capacity : sums.conflict) += draw.weight;
            }
        });
        // A write finds its line clean if it was evicted since the write before.
        if (program_.references[draw.access.reference].writes)
            each_miss(draw.access, true, seed, [&](std::size_t level, bool) { dirtied_[level] += draw.weight; });
    }

    // A level is asked only if those before it missed, but is taken to see all accesses between.
    template <class Visit>
    void each_miss(const Access& access, bool since_write, std::uint64_t seed, Visit&& visit) {
        const Int address = program_.references[access.reference].address.at(access.point);
        std::optional<Access> previous;
        for (std::size_t level = 0; level < shapes_.size(); level++) {
            const Shape shape = shapes_[level];
            if (level == 0 || shape.line != shapes_[level - 1].line) {
                const Int start = address & -shape.line;
                search_.allow(WORK_PER_QUERY);
                previous = search_.previous(access, {start, start + shape.line - 1}, since_write);
                if (previous) gap_.open(*previous, access, address, shape.line);
            }
            search_.allow(WORK_PER_QUERY);
            if (previous && (holds_everything(shape) || !gap_.evicts(shape, seed))) return;
            visit(level, !previous);
        }
    }

    bool holds_everything(Shape shape) const {
        return program_.end() - program_.arrays[0].first <= shape.lines() * shape.line;
    }

    // Where more draws lower the relative errors most for their cost; null if these are small.
    Survey* most_rewarding() {
        std::vector<double> totals(shapes_.size(), 1);
        for (const Survey& survey : surveys_)
            for (std::size_t level = 0; level < shapes_.size(); level++)
                totals[level] += survey.levels[level].misses.sum / survey.draws;
        search_.work += surveys_.size() / 8;
        Survey* best = nullptr;
        double best_reward = 0, error = 0;
        for (Survey& survey : surveys_) {
            const auto draws = static_cast<double>(survey.draws);
            double variance = 0;
            for (std::size_t level = 0; level < shapes_.size(); level++) {
                const Sums& sums = survey.levels[level];
                const double total = totals[level] * totals[level];
                // Draws that all agree do not rule out a kind of access that none has met yet.
                const double unmet = std::pow(survey.weight / draws, 2) / draws / total;
                const double met = sums.misses.variance(draws) +
                                   WRITE_BACK_WORTH * sums.write_backs.variance(draws);
                variance += met / total + std::min(unmet, 0.02);
            }
            error += variance / draws;
            const double reward = variance / draws / survey.work;
            if (reward > best_reward) {
                best_reward = reward;
                best = &survey;
            }
        }
        return error > GOOD_ENOUGH ? best : nullptr;
    }

    Table table() {
        Table found(shapes_.size(), std::vector<Counts>(program_.size()));
        for (std::size_t level = 0; level < shapes_.size(); level++) {
            for (const Survey& survey : surveys_) {
                const Sums& sums = survey.levels[level];
                Counts& counts = found[level][survey.stratum.reference];
                const double again = (sums.misses.sum - sums.cold) / survey.draws;
                const double share = sums.explained ? sums.conflict / (sums.conflict + sums.capacity) : 0;
                counts.cold += sums.cold / survey.draws;
                counts.capacity += again * (1 - share);
                counts.conflict += again * share;
                counts.write_backs += sums.write_backs.sum / survey.draws;
            }
            if (level > 0 && shapes_[level].line == shapes_[level - 1].line) {
                for (int reference = 0; reference < program_.size(); reference++)
                    found[level][reference].cold = found[level - 1][reference].cold;
            } else {
                settle_cold_misses(search_, shapes_[level].line, found[level]);
            }
            limit_write_backs(found[level]);
        }
        return found;
    }

    // Reads can keep a line in the cache between two writes. No line goes back more often than
    // it came.
    void limit_write_backs(std::vector<Counts>& counts) const {
        std::vector<double> fetched(program_.arrays.size()), written(program_.arrays.size());
        for (int reference = 0; reference < program_.size(); reference++) {
            const Counts& own = counts[reference];
            fetched[program_.references[reference].array] += own.cold + own.capacity + own.conflict;
            written[program_.references[reference].array] += own.write_backs;
        }
        for (int reference = 0; reference < program_.size(); reference++)
            if (const int array = program_.references[reference].array; written[array] > fetched[array])
                counts[reference].write_backs *= fetched[array] / written[array];
    }

    const Program& program_;
    const std::vector<Shape>& shapes_;
    Search search_;
    Gap gap_;
    std::vector<Survey> surveys_;
    std::vector<double> missed_, dirtied_;  // By level, in the current draw.
};

}  // namespace

Table sample(const Program& program, const std::vector<Shape>& shapes, Int work) {
    return Sampler(program, shapes).run(work);
}

}  // namespace hotloop
