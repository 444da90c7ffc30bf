// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "roce/transport.hpp"

#include <netinet/ip.h>

#include "roce/datagram.hpp"
#include "roce/requester.hpp"
#include "roce/responder.hpp"

namespace ionic::model {
namespace {

// The two halves of a reliable connection share nothing but the QP.
class Connection final : public Transport {
public:
    Connection(Services& services, QueuePair& qp) : qp_(qp), requester_(services, qp), responder_(services, qp) {}

    void start_receiving(uint32_t psn) override { responder_.start(psn); }
    void start_sending(uint32_t psn) override { requester_.start(psn); }
    [[nodiscard]] uint32_t receive_psn() const override { return responder_.psn(); }
    [[nodiscard]] uint32_t send_psn() const override { return requester_.psn(); }
    void wake() override { requester_.wake(); }

    void receive(const Packet& packet) override {
        qp_.packet_arrived();
        if (packet.has(Packet::response))
            requester_.receive(packet);
        else
            responder_.receive(packet);
    }

private:
    QueuePair& qp_;
    Requester requester_;
    Responder responder_;
};

}  // namespace

bool Services::send(QueuePair& qp, const Path& path, const Packet& packet, const WorkRequest& request, uint64_t offset,
                    size_t size) {
    return send(qp, path, packet, size, [&](WritableBytes payload) {
        if (!(request.flags & IONIC_WQE_INLINE)) return keys.gather(qp.parts.identity, request.list, offset, payload);
        std::ranges::copy(Bytes(request.inline_data).subspan(offset, size), payload.begin());
        return true;
    });
}

std::unique_ptr<Transport> make_transport(Services& services, QueuePair& qp) {
    if (qp.parts.type == IONIC_QP_UD) return std::make_unique<Datagram>(services, qp);
    return std::make_unique<Connection>(services, qp);
}

ionic_cqe_recv describe_arrival(const Packet& packet, uint32_t source_qp) {
    const ionic_recv_operation operation = packet.has(Packet::write)        ? IONIC_RECV_WRITE_IMM
                                           : packet.has(Packet::immediate)  ? IONIC_RECV_SEND_IMM
                                           : packet.has(Packet::invalidate) ? IONIC_RECV_SEND_INV
                                                                            : IONIC_RECV_SEND;
    const auto tag = vlan_tag_of(packet.frame);
    ionic_cqe_recv details{
        .source =
            htobe32(field_prep(IONIC_RECV_QPN, source_qp) | field_prep(IONIC_RECV_OPERATION, operation) |
                    (tag ? IONIC_RECV_VLAN : 0) | (packet.ip_header.size() == sizeof(iphdr) ? IONIC_RECV_IPV4 : 0)),
        .vlan = htobe16(tag.value_or(0)),
        .operand = htobe32(packet.operand),
    };
    store(details.source_mac, 0, source_of(packet.frame));
    return details;
}

}  // namespace ionic::model
