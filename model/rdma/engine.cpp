// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/engine.hpp"

#include "pci/identity.hpp"

namespace ionic::model {
namespace {

template <class Table>
auto* find(Table& table, uint32_t id) {
    const auto found = table.find(id);
    return found == table.end() ? nullptr : &found->second;
}

}  // namespace

Engine::Engine(Chip& chip, Lif& lif)
    : chip_(chip), pool_(chip.options.page_table_entries), services_{chip, lif, Keys(chip, pool_)} {}

void Engine::reset() {
    endpoints_.clear();
    srqs_.clear();
    admin_queues_.clear();
    cqs_.clear();
    event_queues_.clear();
    qp_address_handles_.clear();
    cmb_rings_.clear();
    services_.keys.clear();
    services_.address_handles.clear();
    services_.counters = {};
}

void Engine::release_commands() {
    for (auto& [id, queue] : admin_queues_) queue.release_command();
}

unsigned Engine::pipeline_of(uint32_t id) const {
    return chip_.options.pipelines == 2 ? id >> chip_.options.udma_shift & 1 : 0;
}

EventQueue& Engine::async_events(unsigned pipeline) {
    return existing(event_queues_, pipeline, "the pipeline has no event queue");
}

std::map<std::string, size_t> Engine::census() const {
    return {{"qps", endpoints_.size()},
            {"cqs", cqs_.size()},
            {"srqs", srqs_.size()},
            {"keys", services_.keys.size()},
            {"address_handles", services_.address_handles.size() + qp_address_handles_.size()},
            {"cmb_rings", cmb_rings_.size()},
            {"page_table_entries", chip_.options.page_table_entries - pool_.available()}};
}

void Engine::add_cq(uint32_t id, uint32_t eq, const Ring::Layout& layout, uint32_t page) {
    require(id - chip_.options.first_cq < chip_.options.cqs && !cqs_.contains(id), IONIC_ADMIN_BAD_INDEX,
            "CQ id out of range or in use");
    cqs_.emplace(id, std::make_shared<CompletionQueue>(
                         chip_, id, Ring(chip_, pool_, layout, IONIC_CQE_LOG2, IONIC_CQE_LOG2), page,
                         existing(event_queues_, eq, "no such event queue"), async_events(pipeline_of(id))));
}

void Engine::create_queue(const ionic_cmd_rdma_queue& command) try {
    const uint32_t id = le32toh(command.id), bound_to = le32toh(command.bound_to), page = le16toh(command.dbid);
    const Ring::Layout layout{command.depth_log2, command.stride_log2, 0, 1, le64toh(command.ring_addr)};
    if (command.opcode == IONIC_CMD_RDMA_CREATE_CQ) return add_cq(id, bound_to, layout, page);
    if (command.opcode == IONIC_CMD_RDMA_CREATE_EQ) {
        require(id < chip_.options.event_queues && !event_queues_.contains(id), IONIC_ADMIN_BAD_INDEX,
                "event queue id out of range or in use");
        require(bound_to < chip_.options.interrupts, IONIC_ADMIN_BAD_INDEX, "no such interrupt");
        event_queues_.try_emplace(id, chip_, Ring(chip_, pool_, layout, IONIC_EQE_LOG2, IONIC_EQE_LOG2),
                                  chip_.interrupts[bound_to]);
        return;
    }
    require(id - first_admin_queue < admin_queue_count && !admin_queues_.contains(id), IONIC_ADMIN_BAD_INDEX,
            "admin queue id out of range or in use");
    admin_queues_.try_emplace(id, chip_, id,
                              Ring(chip_, pool_, layout, IONIC_ADMIN_STRIDE_LOG2, IONIC_ADMIN_STRIDE_LOG2), page,
                              existing(cqs_, bound_to, "no such CQ"),
                              [this](uint8_t opcode, Bytes payload) { return run_admin(opcode, payload); });
} catch (const Refusal& refusal) {
    throw Refusal{IONIC_RC_RDMA_ERROR, refusal.reason};  // this path has its own statuses
}

WorkQueue* Engine::work_queue(const Doorbell& doorbell, Endpoint*& sender) {
    if (doorbell.type == QueueType::cq && doorbell.ring == IONIC_RING_SRQ) {
        auto* shared = find(srqs_, doorbell.queue);
        return shared ? &(*shared)->queue : nullptr;
    }
    auto* endpoint = find(endpoints_, doorbell.queue);
    if (!endpoint || doorbell.ring != IONIC_RING_INDEX) return nullptr;
    QueuePair& qp = (*endpoint)->qp;
    // A queue that is flushing never fetches, while software goes on reusing its slots.
    if (doorbell.type == QueueType::rq && qp.parts.rq) {
        if (qp.state() == IONIC_QP_ERR) qp.parts.rq->skip_waiting();
        return &*qp.parts.rq;
    }
    if (doorbell.type != QueueType::sq) return nullptr;
    if (qp.state() >= IONIC_QP_SQE) qp.parts.sq.skip_waiting();
    sender = endpoint->get();
    return &qp.parts.sq;
}

void Engine::ring(const Doorbell& doorbell) {
    // A reset takes the queues from under programs that are still running, through no fault of theirs.
    if (event_queues_.empty()) return;

    Endpoint* sender = nullptr;
    if (WorkQueue* queue = work_queue(doorbell, sender)) {
        queue->ring(doorbell);
        if (sender) sender->transport->wake();
        return;
    }
    if (auto* cq = find(cqs_, doorbell.queue); cq && doorbell.type == QueueType::cq) return (*cq)->ring(doorbell);
    if (auto* admin = find(admin_queues_, doorbell.queue); admin && doorbell.type == QueueType::rdma_admin)
        return admin->ring(doorbell);
    chip_.reject(doorbell, "doorbell-queue", "no such queue");
}

void Engine::ring_express(uint64_t offset, uint64_t stride) {
    if (event_queues_.empty()) return;

    uint64_t word = 0;
    chip_.cmb.read(offset + stride - sizeof word, writable_bytes_of(word));
    word = le64toh(word);
    const Doorbell doorbell(QueueType(field_get(IONIC_EXPRESS_QTYPE, word)), 0, word);
    Endpoint* sender = nullptr;
    WorkQueue* queue = work_queue(doorbell, sender);
    if (!queue || field_get(IONIC_EXPRESS_ACTION, word) != IONIC_EXPRESS_SCHEDULE)
        return chip_.reject(doorbell, "express-doorbell", "the WQE does not end in a doorbell for a queue");
    queue->ring_express(doorbell, offset, stride);
    if (sender) sender->transport->wake();
}

bool Engine::receive(Bytes frame) {
    if (event_queues_.empty() || !services_.lif.filters().lists(destination_of(frame))) return false;
    Packet packet;
    const Parsed parsed = parse(frame, packet);
    if (parsed == Parsed::not_roce) return false;

    chip_.count(chip_.stats.rdma_rx.unicast, frame.size());
    auto* endpoint = parsed == Parsed::good ? find(endpoints_, packet.dest_qp) : nullptr;
    if (!endpoint) {
        ++services_.counters[parsed == Parsed::bad_icrc ? Counter::rx_icrc_errors : Counter::rx_dropped];
        return true;
    }
    QueuePair& qp = (*endpoint)->qp;
    qp.count(Counter::rx_packets);
    qp.count(Counter::rx_bytes, frame.size());
    if (qp.receives() && packet.has(Packet::datagram) == (qp.parts.type == IONIC_QP_UD))
        (*endpoint)->transport->receive(packet);
    else
        qp.count(Counter::rx_dropped);
    return true;
}

}  // namespace ionic::model
