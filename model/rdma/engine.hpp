// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The RDMA half of a NIC: it owns the objects, and routes doorbells and packets to them.
#pragma once

#include <set>

#include "rdma/admin_queue.hpp"
#include "roce/transport.hpp"

namespace ionic::model {

class Engine {
public:
    // A QP with the transport that moves its messages.
    struct Endpoint {
        Endpoint(Services& services, QueuePair::Parts parts)
            : qp(services.chip, services.counters, std::move(parts)), transport(make_transport(services, qp)) {}

        QueuePair qp;
        std::unique_ptr<Transport> transport;
    };

    Engine(Chip& chip, Lif& lif);

    // Discards every object, which ends all their DMA.
    void reset();
    // The three kinds that come before there is an admin queue. Throws a Refusal.
    void create_queue(const ionic_cmd_rdma_queue& command);

    void release_commands();

    void ring(const Doorbell& doorbell);
    void ring_express(uint64_t offset, uint64_t stride);
    // Returns false for a frame that belongs to the Ethernet half.
    bool receive(Bytes frame);

    [[nodiscard]] unsigned pipeline_of(uint32_t id) const;
    [[nodiscard]] const auto& endpoints() const { return endpoints_; }
    [[nodiscard]] const Counters& counters() const { return services_.counters; }
    // How many there are of each kind of object, by name.
    [[nodiscard]] std::map<std::string, size_t> census() const;

private:
    WorkQueue* work_queue(const Doorbell& doorbell, Endpoint*& endpoint);
    EventQueue& async_events(unsigned pipeline);
    void add_cq(uint32_t id, uint32_t eq, const Ring::Layout& layout, uint32_t page);

    // The admin commands: admin.cpp, and admin_qp.cpp for QPs.
    uint32_t run_admin(uint8_t opcode, Bytes payload);
    void create_ah(const ionic_admin_create_ah& command);
    uint32_t create_srq(const ionic_admin_create_srq& command);
    void report_statistics(uint8_t opcode, const ionic_admin_stats& command);
    void create_qp(const ionic_admin_create_qp& command);
    void modify_qp(const ionic_admin_modify_qp& command);
    void query_qp(const ionic_admin_query_qp& command);
    void destroy_qp(uint32_t id);
    Endpoint& endpoint(uint32_t id);
    void require_free_cmb(const WorkQueue& queue) const;
    void track_cmb(const WorkQueue& queue, bool in_use);

    Chip& chip_;
    EntryPool pool_;
    Services services_;
    std::map<uint32_t, EventQueue> event_queues_;
    std::unordered_map<uint32_t, std::shared_ptr<CompletionQueue>> cqs_;
    std::map<uint32_t, AdminQueue> admin_queues_;
    std::map<uint32_t, std::shared_ptr<SharedQueue>> srqs_;
    std::unordered_map<uint32_t, std::unique_ptr<Endpoint>> endpoints_;
    std::set<uint32_t> qp_address_handles_;
    std::map<uint64_t, uint64_t> cmb_rings_;  // start and end
    uint64_t last_serial_ = 0;
};

// The object that a command names.
template <class Table>
auto& existing(Table& table, uint32_t id, const char* complaint) {
    const auto found = table.find(id);
    require(found != table.end(), IONIC_ADMIN_BAD_INDEX, complaint);
    return found->second;
}

}  // namespace ionic::model
