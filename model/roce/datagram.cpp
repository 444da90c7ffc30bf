// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "roce/datagram.hpp"

#include "roce/held_writes.hpp"

namespace ionic::model {
namespace {

constexpr uint32_t use_own_qkey = 0x80000000;
// Every receive starts with room for a global route header, and the IP header ends it.
constexpr size_t route_header_size = 40;

}  // namespace

Datagram::Datagram(Services& services, QueuePair& qp)
    : services_(services), qp_(qp), sender_(services.chip.scheduler, [this] { take_turn(); }) {}

void Datagram::take_turn() {
    if (qp_.state() == IONIC_QP_SQD) return qp_.drained();
    for (unsigned turn = 0; turn < packets_per_turn; ++turn) {
        if (qp_.state() != IONIC_QP_RTS || !qp_.parts.sq.waiting()) return;
        const WorkRequest request = qp_.parts.sq.fetch_send();
        if (const ionic_cqe_status status = request.status ? request.status : send(request))
            return qp_.fail_send(request, status, true);
        qp_.finish_local(request);
    }
    sender_.wake();
}

ionic_cqe_status Datagram::send(const WorkRequest& request) {
    const ionic_wqe_send& body = request.wqe.send;
    const auto handle = services_.address_handles.find(be32toh(body.ah));
    if ((request.opcode != IONIC_V1_SEND && request.opcode != IONIC_V1_SEND_IMM) ||
        handle == services_.address_handles.end() || handle->second.pd != qp_.parts.identity.pd)
        return IONIC_STATUS_LOCAL_OPERATION;
    if (request.length > 1 << max_mtu_log2) return IONIC_STATUS_LOCAL_LENGTH;

    const Packet packet{
        .traits = Packet::datagram | Packet::send | Packet::only |
                  (request.opcode == IONIC_V1_SEND_IMM ? Packet::immediate : 0U),
        .solicited = bool(request.flags & IONIC_WQE_SOLICITED),
        .dest_qp = be32toh(body.dest_qpn),
        .psn = psn_++,
        .qkey = be32toh(body.qkey) & use_own_qkey ? qp_.attributes.qkey_or_dest_qpn : be32toh(body.qkey),
        .source_qp = qp_.parts.id,
        .operand = be32toh(request.wqe.header.operand),
    };
    return services_.send(qp_, handle->second.path, packet, request, 0, request.length) ? IONIC_STATUS_OK
                                                                                        : IONIC_STATUS_LOCAL_PROTECTION;
}

void Datagram::receive(const Packet& packet) {
    if (packet.qkey != qp_.attributes.qkey_or_dest_qpn) return qp_.count(Counter::rx_dropped);
    const WorkRequest* buffer = qp_.current_receive();
    if (!buffer) return;
    if (buffer->status) return qp_.fail_receive(buffer->status);
    const size_t length = route_header_size + packet.payload.size();
    if (length > buffer->length) return qp_.fail_receive(IONIC_STATUS_LOCAL_LENGTH);

    std::array<uint8_t, route_header_size> header{};
    std::ranges::copy_backward(packet.ip_header, header.end());
    HeldWrites held(services_, qp_);
    const Bytes now = held.hold_some(packet.psn, *buffer, header.size(), packet.payload).value_or(packet.payload);
    if (!services_.keys.scatter(qp_.receive_identity(), buffer->list, 0, header) ||
        !services_.keys.scatter(qp_.receive_identity(), buffer->list, length - now.size(), now) || held.release())
        return qp_.fail_receive(IONIC_STATUS_LOCAL_PROTECTION);
    qp_.finish_receive(describe_arrival(packet, packet.source_qp), length, packet.solicited);
}

}  // namespace ionic::model
