// Counts iterations without running through them.
#pragma once

#include "program.hpp"

namespace hotloop {

// By reference. Exact unless the loops that steer others have very many iterations between them.
std::vector<double> count(const Program& program);

}  // namespace hotloop
