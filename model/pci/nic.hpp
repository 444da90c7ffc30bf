// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One NIC, as the host sees it through PCI and the wire through its port. It routes both to its two halves.
#pragma once

#include "ethernet/lif.hpp"
#include "pci/config_space.hpp"
#include "pci/firmware.hpp"
#include "rdma/engine.hpp"

namespace ionic::model {

class Nic final : Port {
public:
    // The number makes the MAC address, so it must be unique on the wire.
    Nic(unsigned number, Options& options, Scheduler& scheduler, Violations& violations, Wire& wire);

    // Accesses must lie within the size.
    [[nodiscard]] uint64_t bar_size(ionic_bar bar) const;
    void read(ionic_bar bar, uint64_t offset, WritableBytes into);
    void write(ionic_bar bar, uint64_t offset, Bytes from);
    void read_config(size_t offset, WritableBytes into) const;
    void write_config(size_t offset, Bytes from);
    // As a function-level reset does, configuration space included.
    void reset();
    // The host has gone with its memory. The device keeps its state, and rests until it is configured again.
    void lose_host();

    // Commands get no answer, but the queues stay live.
    void stop_firmware();
    // The next generation, which knows nothing of the last one's objects. A running one announces its end.
    void restart_firmware();
    void vanish();
    // Runs every stalled command after all.
    void release_commands();

    Chip& chip() { return chip_; }
    Lif& lif() { return lif_; }
    [[nodiscard]] const Engine& rdma() const { return rdma_; }

private:
    void deliver(Bytes frame) override;
    void read_registers(uint64_t offset, WritableBytes into);
    void write_registers(uint64_t offset, Bytes from);
    [[nodiscard]] bool answers() const { return chip_.firmware != FirmwareState::gone && config_.decodes_memory(); }
    void run_devcmd();
    void forget_objects();
    void write_doorbell(uint64_t offset, Bytes from);
    void write_cmb(uint64_t offset, Bytes from);
    Interrupt* interrupt_at(uint64_t offset, size_t size);

    Chip chip_;
    ConfigSpace config_;
    Lif lif_;
    Engine rdma_;
    Firmware firmware_;
    ionic_info_regs info_{};
    ionic_devcmd_regs devcmd_{};
    ionic_cmd command_{};  // as it was at the doorbell
    CommandGate gate_;
    uint8_t generation_ = 0;
    bool resting_ = false;
};

}  // namespace ionic::model
