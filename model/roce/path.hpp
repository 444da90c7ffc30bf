// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Where packets go: their bytes from the Ethernet header to the end of UDP.
#pragma once

#include <optional>

#include "ionic-admin.h"
#include "pci/address_space.hpp"

namespace ionic::model {

inline constexpr uint16_t roce_port = 4791;

// The places of those headers in a frame.
struct Envelope {
    // Nothing, unless the frame is UDP to the RoCEv2 port, whole and with no IP options.
    static std::optional<Envelope> of(Bytes frame);

    size_t ip, udp, end;
    bool ipv6;
};

class Path {
public:
    // Copies a driver's template. Throws a Refusal if it is not what the profile says.
    Path(AddressSpace& host, uint64_t address, size_t size, uint8_t profile);

    [[nodiscard]] Bytes bytes() const { return Bytes(bytes_).first(envelope_.end); }
    [[nodiscard]] const Envelope& envelope() const { return envelope_; }

private:
    std::array<uint8_t, IONIC_HEADER_MAX_SIZE> bytes_{};
    Envelope envelope_{};
};

}  // namespace ionic::model
