// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Ways for the wire to leave this process.
#pragma once

#include <string>

#include "io/stream.hpp"
#include "wire/wire.hpp"

namespace ionic::model {

// Another model, or a QEMU `stream` or `socket` netdev: each frame follows its big-endian 32-bit length.
class SocketPort final : public Stream, Port {
public:
    SocketPort(EventLoop& loop, Wire& wire, Fd socket) : Stream(loop, std::move(socket)), Port(wire) {}

private:
    size_t consume(Bytes input) override;
    void deliver(Bytes frame) override;
    [[nodiscard]] bool congested() const override;
};

class TapPort final : Port {
public:
    TapPort(EventLoop& loop, Wire& wire, const std::string& name);
    ~TapPort() override { loop_.forget(tap_); }

private:
    void deliver(Bytes frame) override;

    EventLoop& loop_;
    Fd tap_;
};

// Writes the wire's frames to a pcap file, for as long as the wire lives.
void capture(Wire& wire, const std::string& path);

}  // namespace ionic::model
