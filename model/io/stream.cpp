// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "io/stream.hpp"

#include <sys/socket.h>

namespace ionic::model {
namespace {

constexpr size_t max_backlog = size_t{32} << 20;

}  // namespace

Stream::Stream(EventLoop& loop, Fd socket)
    : loop_(loop), socket_(std::move(socket)), flusher_(loop.scheduler(), [this] { flush(); }) {
    loop_.watch(socket_, [this] {
        if (blocked_) flush();
        if (is_open()) receive();
    });
}

Stream::~Stream() {
    if (is_open()) loop_.forget(socket_);
}

void Stream::close() {
    if (!is_open()) return;
    loop_.forget(socket_);
    socket_ = Fd();
    flusher_.cancel();
    output_ = {};
    sent_ = 0;
    closed();
}

void Stream::receive() {
    iovec space{input_.data() + received_, input_.size() - received_};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(max_fds * sizeof(int))> control;
    msghdr message{.msg_iov = &space, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const ssize_t size = recvmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) return close();
    received_ += size;

    // A read ends with the bytes that carried descriptors, which tells whose they are.
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message); rights && rights->cmsg_type == SCM_RIGHTS) {
        const Bytes numbers(CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
        fds_.clear();
        for (size_t at = 0; at < numbers.size(); at += sizeof(int)) fds_.emplace_back(load<int>(numbers, at));
        fds_end_ = received_;
    }

    size_t start = 0;
    while (is_open() && start < received_) {
        const size_t used = consume(Bytes(input_).subspan(start, received_ - start));
        if (used == 0) break;
        start += used;
        if (start >= fds_end_) fds_.clear();
    }
    std::memmove(input_.data(), input_.data() + start, received_ - start);
    received_ -= start;
    fds_end_ -= std::min(fds_end_, start);
    if (received_ == input_.size()) close();
}

std::vector<Fd> Stream::take_fds(Bytes message) {
    if (message.data() + message.size() < input_.data() + fds_end_) return {};
    return std::exchange(fds_, {});
}

bool Stream::send(Bytes header, Bytes body) {
    if (!is_open() || backlog() > max_backlog) return false;
    output_.insert(output_.end(), header.begin(), header.end());
    output_.insert(output_.end(), body.begin(), body.end());
    if (!blocked_) flusher_.wake();
    return true;
}

void Stream::flush() {
    const ssize_t size = ::send(socket_.get(), output_.data() + sent_, backlog(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) return close();
    sent_ += std::max<ssize_t>(size, 0);
    if (sent_ >= backlog()) output_.erase(output_.begin(), output_.begin() + std::exchange(sent_, 0));
    if (blocked_ != (backlog() > 0)) {
        blocked_ = !blocked_;
        loop_.watch_output(socket_, blocked_);
    }
}

}  // namespace ionic::model
