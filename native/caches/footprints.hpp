// Cold misses, found by asking which lines of each array are touched at all.
#pragma once

#include "search.hpp"

namespace hotloop {

// Replaces the cold misses that sampled accesses gave, wherever sampled lines give better ones.
// `counts` are by reference. A line is charged to the first reference in the text that touches it.
void settle_cold_misses(Search& search, Int line, std::vector<Counts>& counts);

}  // namespace hotloop
