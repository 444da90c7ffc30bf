// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Stands before one source of commands, and holds a command that is slow or stalled, with all behind it.
#pragma once

#include "pci/chip.hpp"

namespace ionic::model {

class CommandGate {
public:
    // `resume` offers the held command again.
    CommandGate(Chip& chip, CommandKind kind, std::function<void()> resume)
        : chip_(chip), kind_(kind), resume_(std::move(resume)), timer_(chip.scheduler, [this] { release(); }) {}

    [[nodiscard]] bool open() const { return chip_.firmware == FirmwareState::running && !holding_; }
    // Call it only while the gate is open.
    Verdict admit(uint8_t opcode);
    void release();
    // The held command will never run.
    void forget();

private:
    Chip& chip_;
    CommandKind kind_;
    std::function<void()> resume_;
    Task timer_;
    bool holding_ = false;
    std::optional<Verdict> held_;
};

}  // namespace ionic::model
