#include "form.hpp"

#include <cmath>
#include <numeric>

namespace hotloop {

Atom::Atom(Kind kind, Int factor, std::vector<Form> parts, Int divisor)
    : kind(kind), factor(factor), parts(std::move(parts)), divisor(divisor) {
    for (const Form& part : this->parts) loops |= part.loops;
}

Int Atom::at(const Point& point) const {
    Int value = parts[0].at(point);
    switch (kind) {
        case Kind::floor: return floor_div(value, divisor);
        case Kind::remainder: return modulo(value, divisor);
        case Kind::choice: return parts[value >= 0 ? 1 : 2].at(point);
        default:
            for (std::size_t i = 1; i < parts.size(); i++) {
                const Int other = parts[i].at(point);
                value = kind == Kind::least ? std::min(value, other) : std::max(value, other);
            }
            return value;
    }
}

Interval Atom::over(const Ranges& ranges) const {
    Interval values = parts[0].over(ranges);
    switch (kind) {
        case Kind::floor:
            return {floor_div(values.least, divisor), floor_div(values.greatest, divisor)};
        case Kind::remainder: {
            const Int least = modulo(values.least, divisor), greatest = least + values.size() - 1;
            return greatest < divisor ? Interval{least, greatest} : Interval{0, divisor - 1};
        }
        case Kind::choice: {
            if (values.least >= 0) return parts[1].over(ranges);
            if (values.greatest < 0) return parts[2].over(ranges);
            const Interval then = parts[1].over(ranges), otherwise = parts[2].over(ranges);
            return {std::min(then.least, otherwise.least),
                    std::max(then.greatest, otherwise.greatest)};
        }
        default:
            auto pick = [&](Int a, Int b) { return (kind == Kind::least) == (a < b) ? a : b; };
            for (std::size_t i = 1; i < parts.size(); i++) {
                const Interval other = parts[i].over(ranges);
                values = {pick(values.least, other.least), pick(values.greatest, other.greatest)};
            }
            return values;
    }
}

Form::Form(Int constant, std::vector<std::pair<int, Int>> terms, std::vector<Atom> atoms)
    : constant(constant), terms(std::move(terms)), atoms(std::move(atoms)) {
    for (const Atom& atom : this->atoms) loops_in_atoms |= atom.loops;
    loops = loops_in_atoms;
    for (const auto& term : this->terms) loops |= bit(term.first);
}

double Form::slope(int depth) const {
    double total = factor(depth);
    for (const Atom& atom : atoms) {
        double steepest = 0;
        for (std::size_t i = atom.kind == Kind::choice; i < atom.parts.size(); i++) {
            const double own = atom.parts[i].slope(depth);
            if (std::abs(own) > std::abs(steepest)) steepest = own;
        }
        total += atom.factor * steepest / (atom.kind == Kind::floor ? atom.divisor : 1);
    }
    return total;
}

void Linear::add(const Form& form, Int scale, const Ranges& ranges) {
    constant += form.constant * scale;
    for (auto [depth, factor] : form.terms) factors[depth] += factor * scale;
    for (const Atom& atom : form.atoms) add(atom, atom.factor * scale, ranges);
}

void Linear::add(const Atom& atom, Int scale, const Ranges& ranges) {
    const Interval values = atom.over(ranges);
    if (values.is_point()) {
        constant += values.least * scale;
        return;
    }
    const Interval first = atom.parts[0].over(ranges);
    if (atom.kind == Kind::remainder) {
        const Int period = floor_div(first.least, atom.divisor);
        if (period == floor_div(first.greatest, atom.divisor)) {
            constant -= period * atom.divisor * scale;
            return add(atom.parts[0], scale, ranges);
        }
    } else if (atom.kind == Kind::choice) {
        if (first.least >= 0 || first.greatest < 0)
            return add(atom.parts[first.least >= 0 ? 1 : 2], scale, ranges);
    } else if (atom.kind != Kind::floor) {
        for (const Form& part : atom.parts) {
            const Interval own = part.over(ranges);
            auto loses = [&](const Form& rival) {
                const Interval other = rival.over(ranges);
                return &rival == &part || (atom.kind == Kind::least ? other.least >= own.greatest
                                                                    : other.greatest <= own.least);
            };
            if (std::all_of(atom.parts.begin(), atom.parts.end(), loses))
                return add(part, scale, ranges);
        }
    }
    bent |= atom.loops;
    bends = bends + values * scale;
    bend_step = std::gcd(bend_step, scale);
}

}  // namespace hotloop
