// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Two modelled NICs, each with a tiny driver that can also do wrong, and a clock that skips waits.
#pragma once

#include <gtest/gtest.h>
#include <infiniband/verbs.h>

#include "base/pages.hpp"
#include "simulation.hpp"

namespace ionic::model {

class Driver {
public:
    static constexpr uint32_t qp = 2, cq = 1, key = 0x101, page = 3, depth_log2 = 8, slots = 1 << depth_log2;
    // Bus addresses, which are also the region's addresses.
    static constexpr uint64_t info = 0x1000, events = 0x2000, admin = 0x3000, admin_cqes = 0x4000, scratch = 0x5000,
                              cqes = 0x10000, sq = 0x20000, rq = 0x30000, data = 0x100000, data_size = 0x300000;

    explicit Driver(Nic& nic);

    uint8_t devcmd(const ionic_cmd& command);
    template <class Command>
    uint32_t command(uint8_t opcode, const Command& payload) {
        return run_admin(opcode, bytes_of(payload));
    }
    [[nodiscard]] static ionic_admin_create_qp usual_qp();
    void connect(const Driver& peer, uint32_t psn = 0, uint8_t retries = 0x77);
    void ring(QueueType type, uint32_t queue, uint32_t index, uint32_t from_page = page, uint32_t ring = 0);
    // Also gives the commands their turn.
    void ring_admin(uint32_t queue, uint32_t index);

    // A signalled request with one SGE, ready for the next slot.
    [[nodiscard]] ionic_wqe request(ionic_v2_opcode opcode, uint64_t local, uint32_t length, uint64_t remote = 0) const;
    void post(const ionic_wqe& wqe);
    void post_receive(uint64_t local, uint32_t length);
    std::vector<ionic_cqe> poll();

    WritableBytes at(uint64_t address, size_t size) { return memory_.subspan(address, size); }

    Nic& nic;

private:
    uint32_t run_admin(uint8_t opcode, Bytes payload);

    std::shared_ptr<uint8_t> pages_ = zeroed_pages(data + data_size);
    WritableBytes memory_{pages_.get(), data + data_size};
    uint32_t admin_slots_ = 0, admin_commands_ = 0, sends_ = 0, receives_ = 0, polled_ = 0;
};

struct Rig : Simulation {
    explicit Rig(const Options& chosen = {});
    // With a QP on each NIC, connected.
    void connect(uint32_t psn = 0, uint8_t retries = 0x77);
    // Runs until nothing is left to do, or that much time has passed.
    void settle(Time limit = std::chrono::seconds(60));
    // The names of the violations since the last call.
    std::string seen();

    Driver near, far;
};

inline uint32_t type_of(const ionic_cqe& cqe) { return field_get(IONIC_CQE_TYPE, be32toh(cqe.control)); }
inline uint32_t status_of(const ionic_cqe& cqe) {
    return be32toh(cqe.control) & IONIC_CQE_ERROR ? be32toh(cqe.status_or_length) : 0;
}

}  // namespace ionic::model
