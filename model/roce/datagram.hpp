// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The unreliable datagram transport, for UD and GSI.
#pragma once

#include "roce/transport.hpp"

namespace ionic::model {

class Datagram final : public Transport {
public:
    Datagram(Services& services, QueuePair& qp);

    void start_receiving(uint32_t /*psn*/) override {}
    void start_sending(uint32_t psn) override { psn_ = psn; }
    [[nodiscard]] uint32_t receive_psn() const override { return 0; }
    [[nodiscard]] uint32_t send_psn() const override { return psn_ & mask24; }
    void wake() override { sender_.wake(); }
    void receive(const Packet& packet) override;

private:
    void take_turn();
    ionic_cqe_status send(const WorkRequest& request);

    Services& services_;
    QueuePair& qp_;
    uint32_t psn_ = 0;
    Task sender_;
};

}  // namespace ionic::model
