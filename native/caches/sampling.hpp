// The fast model: decides hit or miss for a sample of the accesses, each on its own.
//
// An access hits if the previous one to its line came before fewer other lines of the same set
// than the set has ways. Both the previous access and those lines are found from the loops'
// bounds and strides, so the cost does not depend on how many iterations lie in between.
#pragma once

#include "program.hpp"

namespace hotloop {

// `work` is in the steps that `Search` counts.
Table sample(const Program& program, const std::vector<Shape>& shapes, Int work);

}  // namespace hotloop
