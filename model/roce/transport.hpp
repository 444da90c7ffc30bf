// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What moves a QP's messages. A QP gets a new transport each time it is reset.
#pragma once

#include "ethernet/lif.hpp"
#include "rdma/queue_pair.hpp"
#include "roce/packet.hpp"

namespace ionic::model {

struct AddressHandle {
    uint32_t pd;
    Path path;
};

// What a transport needs from the rest of the NIC.
struct Services {
    // Sends a packet whose payload `fill` supplies, unless that fails.
    template <class Fill>
    bool send(QueuePair& qp, const Path& path, const Packet& packet, size_t payload_size, Fill fill) {
        const WritableBytes frame = lif.port().buffer(), payload = begin_frame(frame, path, packet, payload_size);
        if (payload_size && !fill(payload)) return false;
        const size_t size = end_frame(frame, path, payload);
        qp.count(Counter::tx_packets);
        qp.count(Counter::tx_bytes, size);
        lif.send_rdma(size);
        return true;
    }
    // The same with part of a request's own data.
    bool send(QueuePair& qp, const Path& path, const Packet& packet, const WorkRequest& request, uint64_t offset,
              size_t size);

    Chip& chip;
    Lif& lif;
    Keys keys;
    std::unordered_map<uint32_t, AddressHandle> address_handles;
    Counters counters;
};

// Each QP sends this many packets before the next one gets a turn.
inline constexpr unsigned packets_per_turn = 16;

class Transport {
public:
    virtual ~Transport() = default;

    virtual void start_receiving(uint32_t psn) = 0;
    virtual void start_sending(uint32_t psn) = 0;
    [[nodiscard]] virtual uint32_t receive_psn() const = 0;
    [[nodiscard]] virtual uint32_t send_psn() const = 0;

    // There may be new requests, or a new state.
    virtual void wake() = 0;
    virtual void receive(const Packet& packet) = 0;
};

std::unique_ptr<Transport> make_transport(Services& services, QueuePair& qp);

// The CQE fields that say what arrived, and from where.
ionic_cqe_recv describe_arrival(const Packet& packet, uint32_t source_qp);

}  // namespace ionic::model
