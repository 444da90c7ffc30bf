// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/command_gate.hpp"

#include <utility>

namespace ionic::model {

Verdict CommandGate::admit(uint8_t opcode) {
    if (const auto earlier = std::exchange(held_, std::nullopt)) return *earlier;
    const Verdict verdict = chip_.faults.judge(kind_, opcode);
    if (verdict == Verdict::wait) {
        held_ = Verdict::run;
    } else if (chip_.options.command_delay && chip_.faults.apply) {
        chip_.faults.count(Fault::delayed_commands);
        timer_.wake_after(std::chrono::microseconds(chip_.options.command_delay));
        held_ = verdict;
    } else {
        return verdict;
    }
    holding_ = true;
    return Verdict::wait;
}

void CommandGate::release() {
    timer_.cancel();
    if (std::exchange(holding_, false)) resume_();
}

void CommandGate::forget() {
    timer_.cancel();
    holding_ = false;
    held_.reset();
}

}  // namespace ionic::model
