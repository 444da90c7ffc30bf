// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Serves one NIC to one vfio-user client. Everything runs on the event loop's thread.
//
// No region can be mapped: a single one would make QEMU wait for the answer to every doorbell.
#pragma once

#include "io/stream.hpp"
#include "pci/nic.hpp"
#include "vfio/guest_memory.hpp"
#include "vfio/protocol.hpp"

namespace ionic::model::vfio {

class Session final : public Stream {
public:
    Session(EventLoop& loop, Fd socket, Nic& nic);
    ~Session() override;

    [[nodiscard]] static bool serves(Nic& nic) { return bool(nic.chip().send_interrupt); }

private:
    size_t consume(Bytes input) override;
    void closed() override;

    // These append their answer to `reply_`, or throw a Refusal with an errno.
    void handle(Command command, Bytes body, std::vector<Fd> fds);
    void negotiate(const Version& offered, Bytes json);
    void map(const DmaMap& request, const std::vector<Fd>& fds);
    void unmap(const DmaUnmap& request);
    void describe_region(vfio_region_info request);
    void describe_irq(vfio_irq_info request);
    void set_irqs(const SetIrqs& request, Bytes data, std::vector<Fd> fds);
    void trigger(unsigned vector);
    void access(Command command, const RegionAccess& request, Bytes data);

    [[nodiscard]] uint64_t region_size(uint32_t region) const;
    void answer(Bytes bytes) { reply_.insert(reply_.end(), bytes.begin(), bytes.end()); }

    Nic& nic_;
    GuestMemory memory_;
    bool negotiated_ = false;
    std::array<Fd, interrupt_count> vectors_;
    std::vector<uint8_t> reply_;
};

}  // namespace ionic::model::vfio
