// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A connection that carries messages. It never blocks: a slow peer's output waits in memory, up to a limit.
#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "io/event_loop.hpp"

namespace ionic::model {

class Stream {
public:
    static constexpr size_t max_message = size_t{128} << 10;
    static constexpr size_t max_fds = 8;

    Stream(EventLoop& loop, Fd socket);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    virtual ~Stream();

    [[nodiscard]] bool is_open() const { return bool(socket_); }

protected:
    // Handles the first message of `input` and returns its size, or returns 0 if it is not all there.
    virtual size_t consume(Bytes input) = 0;
    virtual void closed() {}

    // Sends both parts, or neither if too much is waiting already.
    bool send(Bytes header, Bytes body);
    void close();
    [[nodiscard]] size_t backlog() const { return output_.size() - sent_; }
    // The descriptors that came with a message that `consume` was given.
    std::vector<Fd> take_fds(Bytes message);

private:
    void receive();
    void flush();

    EventLoop& loop_;
    Fd socket_;
    std::vector<uint8_t> input_ = std::vector<uint8_t>(max_message), output_;
    size_t received_ = 0, sent_ = 0;
    bool blocked_ = false;
    std::vector<Fd> fds_;
    size_t fds_end_ = 0;  // where in the input the read that brought `fds_` ended
    Task flusher_;
};

}  // namespace ionic::model
