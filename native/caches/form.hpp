// Quasi-affine integer expressions over the counters of the loops around.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

namespace hotloop {

using Int = std::int64_t;
constexpr int MOST_DEPTH = 16;

// A set of loops, one bit for each depth.
using Mask = std::uint32_t;
constexpr Mask bit(int depth) { return Mask{1} << depth; }

struct Interval {
    Int least, greatest;

    bool is_empty() const { return least > greatest; }
    bool is_point() const { return least == greatest; }
    Int size() const { return greatest - least + 1; }
    Int middle() const { return least + (greatest - least) / 2; }
    Interval operator&(Interval other) const {
        return {std::max(least, other.least), std::min(greatest, other.greatest)};
    }
    Interval operator+(Interval other) const {
        return {least + other.least, greatest + other.greatest};
    }
    Interval operator*(Int factor) const {
        return factor < 0 ? Interval{greatest * factor, least * factor}
                          : Interval{least * factor, greatest * factor};
    }
};

using Point = std::array<Int, MOST_DEPTH>;
using Ranges = std::array<Interval, MOST_DEPTH>;

// The divisor is positive.
inline Int floor_div(Int dividend, Int divisor) { return dividend / divisor - (dividend % divisor < 0); }
inline Int ceil_div(Int dividend, Int divisor) { return -floor_div(-dividend, divisor); }
inline Int modulo(Int dividend, Int divisor) {
    const Int rest = dividend % divisor;
    return rest < 0 ? rest + divisor : rest;
}

enum class Kind { floor, remainder, least, greatest, choice };

struct Form;

// The parts of a choice are its test and its two arms.
struct Atom {
    Kind kind;
    Int factor;
    std::vector<Form> parts;
    Int divisor;
    Mask loops = 0;

    Atom(Kind kind, Int factor, std::vector<Form> parts, Int divisor);
    Int at(const Point& point) const;
    Interval over(const Ranges& ranges) const;
};

// As a test, it holds where it is not negative.
struct Form {
    Int constant = 0;
    std::vector<std::pair<int, Int>> terms;
    std::vector<Atom> atoms;
    Mask loops = 0;
    Mask loops_in_atoms = 0;

    Form() = default;
    Form(Int constant, std::vector<std::pair<int, Int>> terms, std::vector<Atom> atoms);

    Int at(const Point& point) const {
        Int value = constant;
        for (auto [depth, factor] : terms) value += factor * point[depth];
        for (const Atom& atom : atoms) value += atom.factor * atom.at(point);
        return value;
    }

    // Holds all its values, and perhaps more.
    Interval over(const Ranges& ranges) const {
        Interval values{constant, constant};
        for (auto [depth, factor] : terms) values = values + ranges[depth] * factor;
        for (const Atom& atom : atoms) values = values + atom.over(ranges) * atom.factor;
        return values;
    }

    Int factor(int depth) const {
        for (auto [own, factor] : terms)
            if (own == depth) return factor;
        return 0;
    }

    // How far it moves when the counter grows by 1, away from where an atom jumps.
    double slope(int depth) const;
};

// A form as it is within some ranges: a plain sum, and the atoms that still bend there.
struct Linear {
    Int constant = 0;
    Point factors{};
    Mask bent = 0;
    Interval bends{0, 0};  // The values of the sum of those atoms,
    Int bend_step = 0;     // which are multiples of this.

    Linear(const Form& form, const Ranges& ranges) { add(form, 1, ranges); }

private:
    void add(const Form& form, Int scale, const Ranges& ranges);
    void add(const Atom& atom, Int scale, const Ranges& ranges);
};

}  // namespace hotloop
