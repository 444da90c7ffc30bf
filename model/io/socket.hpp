// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Stream sockets. An address is HOST:PORT, or else the path of a Unix socket.
#pragma once

#include <list>
#include <memory>
#include <string>

#include "io/stream.hpp"

namespace ionic::model {

Fd connect_to(const std::string& address);

class Listener {
public:
    // Makes the stream for a new connection; null turns it away.
    using Accept = std::function<std::unique_ptr<Stream>(Fd)>;

    Listener(EventLoop& loop, const std::string& address, Accept accept);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();

private:
    EventLoop& loop_;
    std::string address_;
    Fd socket_;
    std::list<std::unique_ptr<Stream>> streams_;
};

}  // namespace ionic::model
