// Finds the accesses that another thread's writes can invalidate.
//
// A trace does not say how the threads interleave. So an access counts if another thread writes to
// its line anywhere in the same code and window, but only as often as that thread writes.
#pragma once

#include "records.hpp"

namespace hotloop {

class Sharing {
public:
    explicit Sharing(int shift) : shift_(shift) {}

    // All writes come first, thread by thread.
    void add_write(const Access& access, int thread, int code) {
        const std::uint32_t number = numbering_.number(key(access, code));
        if (number == lines_.size()) lines_.emplace_back();
        for (Writer& writer : lines_[number].writers) {
            if (writer.count && writer.thread != thread) continue;
            writer = {writer.parts | parts_of(access, shift_), thread, writer.count + 1};
            break;
        }
    }

    // Then all accesses, thread by thread.
    void judge(const Access& access, int thread, int code, Tally& tally) {
        Written& line = lines_[numbering_.find(key(access, code))];
        const Writer& other = line.writers[line.writers[0].thread == thread];
        if (!other.count) return;
        if (line.reader != thread) line.reader = thread, line.charged = 0;
        if (line.charged++ >= other.count) return;
        (other.parts & parts_of(access, shift_) ? tally.true_sharing : tally.false_sharing)++;
    }

private:
    struct Writer {
        std::uint64_t parts = 0;
        int thread = -1;
        std::uint32_t count = 0;
    };

    // Two writers are enough for each thread to have one other.
    struct Written {
        std::array<Writer, 2> writers;
        int reader = -1;
        std::uint32_t charged = 0;
    };

    std::uint64_t key(const Access& access, int code) const {
        return access.address >> shift_ ^ static_cast<std::uint64_t>(code) << 48;
    }

    const int shift_;
    Numbering numbering_;
    std::vector<Written> lines_{1};
};

}  // namespace hotloop
