// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The framing of RDMA admin commands.
#pragma once

#include "pci/command_gate.hpp"
#include "rdma/completion_queue.hpp"

namespace ionic::model {

class AdminQueue {
public:
    // Returns the length of any response that it wrote, or throws a Refusal.
    using Run = std::function<uint32_t(uint8_t opcode, Bytes payload)>;

    AdminQueue(Chip& chip, uint32_t id, Ring ring, uint32_t page, std::shared_ptr<CompletionQueue> cq, Run run);

    void ring(const Doorbell& doorbell);
    void release_command() { gate_.release(); }

private:
    void run_waiting();
    bool run_one(uint32_t slots_waiting);

    Chip& chip_;
    uint32_t id_;
    Ring ring_;
    uint32_t page_;
    std::shared_ptr<CompletionQueue> cq_;
    Run run_;
    CommandGate gate_;
    Task runner_;
    uint32_t next_ = 0, producer_ = 0;
};

}  // namespace ionic::model
