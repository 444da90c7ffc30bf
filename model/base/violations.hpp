// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Breaches of the device interface by a driver or provider. An application's mistakes are not violations.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace ionic::model {

class Violations {
public:
    struct Entry {
        std::string name, detail;
    };

    explicit Violations(std::FILE* log = nullptr) : log_(log) {}

    void report(const char* name, const std::string& detail) {
        // A guest must not be able to fill the host's memory or disk.
        if (++count_ > kept) return;
        entries_.push_back({name, detail});
        if (log_) std::fprintf(log_, "violation: %s: %s\n", name, detail.c_str());
    }

    [[nodiscard]] uint64_t count() const { return count_; }
    [[nodiscard]] const std::vector<Entry>& first_entries() const { return entries_; }
    void clear() { *this = Violations(log_); }

private:
    static constexpr uint64_t kept = 100;

    std::FILE* log_;
    uint64_t count_ = 0;
    std::vector<Entry> entries_;
};

// Ends a command with a status. With a reason, the driver should have known better, and it is a violation.
struct Refusal {
    uint8_t status;
    const char* reason = nullptr;
};

inline void require(bool holds, uint8_t status, const char* reason = nullptr) {
    if (!holds) throw Refusal{status, reason};
}

}  // namespace ionic::model
