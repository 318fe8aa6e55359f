// Points that cover the unit cube more evenly than random ones, and are the same in every run.
#pragma once

#include <cmath>

#include "form.hpp"

namespace hotloop {

// The finaliser of SplitMix64.
inline std::uint64_t mixed(std::uint64_t value) {
    value += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

// A Kronecker sequence: each coordinate goes round its axis in steps of an irrational length.
class Scatter {
public:
    Scatter(std::uint64_t seed, std::uint64_t number) : seed_(seed), number_(number) {}

    // Uses up the next coordinate.
    Int pick(Interval range) {
        if (range.is_point()) return range.least;
        const std::uint64_t turn = mixed(seed_ + axis_) + number_ * steps()[axis_];
        axis_++;
        return range.least + static_cast<Int>(static_cast<unsigned __int128>(turn) * range.size() >> 64);
    }

private:
    using Steps = std::array<std::uint64_t, MOST_DEPTH + 1>;

    static const Steps& steps() {
        static const Steps found = [] {
            const double squares[] = {1.25, 2, 3, 7, 13, 11, 19, 23, 29, 31, 41, 43, 47, 53, 59, 61, 67};
            Steps fractions;
            for (std::size_t axis = 0; axis < fractions.size(); axis++) {
                const double root = std::sqrt(squares[axis]) + (axis ? 0 : 0.5);
                fractions[axis] = static_cast<std::uint64_t>(std::ldexp(root - std::floor(root), 64));
            }
            return fractions;
        }();
        return found;
    }

    std::uint64_t seed_, number_;
    int axis_ = 0;
};

}  // namespace hotloop
