// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "io/socket.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace ionic::model {
namespace {

bool is_path(const std::string& address) {
    return address.find('/') != std::string::npos || address.find(':') == std::string::npos;
}

using Attach = int (*)(int, const sockaddr*, socklen_t);

Fd open_unix(const std::string& path, Attach attach) {
    sockaddr_un name{.sun_family = AF_UNIX};
    if (path.size() >= sizeof name.sun_path) throw std::runtime_error(path + ": too long for a socket's path");
    path.copy(name.sun_path, path.size());
    Fd fd(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), path));
    checked(attach(fd.get(), reinterpret_cast<sockaddr*>(&name), sizeof name), path);
    return fd;
}

Fd open_tcp(const std::string& address, Attach attach) {
    const size_t colon = address.rfind(':');
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    // An empty host means this machine only.
    const std::string host = colon ? address.substr(0, colon) : "127.0.0.1";
    if (const int error = getaddrinfo(host.c_str(), address.c_str() + colon + 1, &hints, &found))
        throw std::runtime_error(address + ": " + gai_strerror(error));
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

    Fd fd(checked(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), address));
    const int on = 1;
    checked(setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), address);
    checked(setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), address);
    checked(attach(fd.get(), found->ai_addr, found->ai_addrlen), address);
    return fd;
}

Fd open_socket(const std::string& address, Attach attach) {
    return is_path(address) ? open_unix(address, attach) : open_tcp(address, attach);
}

}  // namespace

Fd connect_to(const std::string& address) { return open_socket(address, connect); }

Listener::Listener(EventLoop& loop, const std::string& address, Accept accept)
    : loop_(loop), address_(address), socket_(open_socket(address, bind)) {
    checked(listen(socket_.get(), SOMAXCONN), address);
    loop_.watch(socket_, [this, accept = std::move(accept)] {
        streams_.remove_if([](const auto& stream) { return !stream->is_open(); });
        Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (!connection) return;
        if (auto stream = accept(std::move(connection))) streams_.push_back(std::move(stream));
    });
}

Listener::~Listener() {
    loop_.forget(socket_);
    if (is_path(address_)) unlink(address_.c_str());
}

}  // namespace ionic::model
