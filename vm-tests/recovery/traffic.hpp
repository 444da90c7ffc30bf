// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A process that keeps checked traffic going between the two NICs, and connects again after any failure.
#pragma once

#include <atomic>

#include "machine.hpp"

namespace tests {

class Traffic {
public:
    // In memory that both processes share.
    struct Tally {
        std::atomic<uint64_t> rounds, bytes, connections;
        std::atomic<uint64_t> failures;  // connections that ended, or could not be made
        // Those that ended in another status than a silent peer gives.
        std::atomic<uint64_t> faulty_requests;
        // Completions may be garbage: one request at a time, and only its bytes are judged.
        std::atomic<bool> wary;
        std::atomic<bool> wrong;
        std::array<char, 256> last_failure;
    };

    explicit Traffic(unsigned seed);
    Traffic(const Traffic&) = delete;
    Traffic& operator=(const Traffic&) = delete;
    ~Traffic() { kill(); }

    void start();
    void kill();
    // Waits for more rounds. Throws if any so far brought a wrong byte or a wrong completion.
    void await_flow(unsigned rounds = 2) const;

    [[nodiscard]] Tally& tally() const { return *reinterpret_cast<Tally*>(shared_.data()); }

private:
    verbs::Pages shared_{sizeof(Tally), MAP_SHARED | MAP_ANONYMOUS};
    std::mt19937 random_;
    pid_t process_ = 0;
};

}  // namespace tests
