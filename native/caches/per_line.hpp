// An entry for each line of memory. Only the pages of it that are used cost anything.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

namespace hotloop {

template <class Entry>
class PerLine {
public:
    // All bytes start as zero.
    explicit PerLine(std::size_t lines) : entries_(nullptr, Unmap{lines * sizeof(Entry)}) {
        void* memory = mmap(nullptr, lines * sizeof(Entry), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) throw std::bad_alloc();
        entries_.reset(static_cast<Entry*>(memory));
    }

    Entry& operator[](std::size_t line) const { return entries_.get()[line]; }

private:
    struct Unmap {
        std::size_t bytes;
        void operator()(Entry* entries) const { munmap(entries, bytes); }
    };
    std::unique_ptr<Entry, Unmap> entries_;
};

}  // namespace hotloop
