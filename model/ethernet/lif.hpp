// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The logical interface: one queue of each type, its attributes, and frames to and from the host.
#pragma once

#include "ethernet/filters.hpp"
#include "ethernet/link.hpp"
#include "pci/command_gate.hpp"
#include "wire/wire.hpp"

namespace ionic::model {

class Lif {
public:
    using RunCommand = std::function<ionic_comp(const ionic_cmd&, Verdict)>;

    Lif(Chip& chip, Port& port, const Mac& mac, RunCommand run_command);

    void init(uint64_t info_page);
    void reset();
    void get_attribute(uint8_t attribute, ionic_comp& result) const;
    void set_attribute(const ionic_cmd_lif_attr& command, ionic_comp& result);
    ionic_comp_queue init_queue(const ionic_cmd_queue_init& command);
    void control_queue(const ionic_cmd_queue_control& command);

    void release_command() { gate_.release(); }

    void ring(const Doorbell& doorbell);
    [[nodiscard]] bool accepts(Bytes frame) const;
    void receive(Bytes frame);

    // For RDMA: sends the frame in the port's buffer, or turns it round if it is for this LIF.
    void send_rdma(size_t size);

    [[nodiscard]] const Mac& mac() const { return mac_; }
    Port& port() { return port_; }
    Link& link() { return link_; }
    Filters& filters() { return filters_; }

private:
    void run_queues();
    void run_commands();
    void transmit_some();
    [[nodiscard]] bool passes_filters(Bytes frame) const;
    void transmit_one(EthernetQueue& queue);
    [[nodiscard]] std::optional<size_t> gather(EthernetQueue& queue, WritableBytes frame);
    [[nodiscard]] bool scatter(EthernetQueue& queue, Bytes frame, ionic_rx_comp& completion);

    Chip& chip_;
    Port& port_;
    Mac mac_;
    RunCommand run_command_;
    std::array<std::optional<EthernetQueue>, IONIC_QTYPE_COUNT> queues_;  // by logical type
    Link link_;
    Filters filters_;
    CommandGate gate_;
    Task sender_;
    AddressSpace::Claims info_claims_;
    uint32_t mtu_ = ETH_DATA_LEN;
    bool running_ = false;
};

}  // namespace ionic::model
