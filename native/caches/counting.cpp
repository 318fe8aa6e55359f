#include "counting.hpp"

#include "scatter.hpp"

namespace hotloop {
namespace {

constexpr double ALL_VISITS = 2e6;
constexpr double LEAST_VISITS = 2e4;  // For one domain.

// Iterations of a loop that steers nothing all hold the same number, so one stands for all.
class Counter {
public:
    explicit Counter(const Domain& domain) : domain_(domain), steering_(domain.steering()) {}

    double total(double visits) {
        visits_left_ = visits;
        const double exact = inside(0);
        if (visits_left_ >= 0) return exact;
        double sum = 0;
        const auto samples = static_cast<std::uint64_t>(visits / 2);
        for (std::uint64_t number = 0; number < samples; number++) sum += sampled(number);
        return sum / samples;
    }

private:
    double inside(int depth) {
        if (depth == domain_.depth()) return domain_.guard.at(point_) >= 0;
        const Interval range = domain_.range(depth, point_);
        if (range.is_empty()) return 0;
        if (!(steering_ & bit(depth))) return range.size() * inside(depth + 1);
        if (range.size() > visits_left_) visits_left_ = -1;
        double sum = 0;
        for (Int value = range.least; value <= range.greatest && --visits_left_ >= 0; value++) {
            point_[depth] = value;
            sum += inside(depth + 1);
        }
        return sum;
    }

    double sampled(std::uint64_t number) {
        Scatter scatter(0, number);
        double weight = 1;
        for (int depth = 0; depth < domain_.depth(); depth++) {
            const Interval range = domain_.range(depth, point_);
            if (range.is_empty()) return 0;
            weight *= range.size();
            if (steering_ & bit(depth)) point_[depth] = scatter.pick(range);
        }
        return domain_.guard.at(point_) >= 0 ? weight : 0;
    }

    const Domain& domain_;
    const Mask steering_;
    Point point_{};
    double visits_left_ = 0;
};

}  // namespace

std::vector<double> count(const Program& program) {
    const auto uneven = std::count_if(program.domains.begin(), program.domains.end(),
                                      [](const Domain& domain) { return domain.steering(); });
    const double visits = std::max(LEAST_VISITS, ALL_VISITS / (1 + uneven));
    std::vector<double> by_domain, by_reference;
    for (const Domain& domain : program.domains) by_domain.push_back(Counter(domain).total(visits));
    for (const Reference& one : program.references) by_reference.push_back(by_domain[one.domain]);
    return by_reference;
}

}  // namespace hotloop
