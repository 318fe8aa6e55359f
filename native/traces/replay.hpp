// Plays one window of a recorded trace through each thread's caches.
#pragma once

#include "records.hpp"

namespace hotloop {

// `codes` gives each site's loop. The first `warm_up` accesses of a thread get tallies of their own.
// Levels after the second are taken as fully associative, since they hash their addresses.
std::vector<Tally> replay(const std::vector<Accesses>& threads, const std::vector<int>& codes,
                          const std::vector<Shape>& levels, Shape tlb, std::size_t warm_up);

}  // namespace hotloop
