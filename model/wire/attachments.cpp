// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wire/attachments.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <pcap/pcap.h>
#include <sys/ioctl.h>

namespace ionic::model {

size_t SocketPort::consume(Bytes input) {
    const size_t size = sizeof(uint32_t) + be32toh(load<uint32_t>(input));
    if (input.size() < size) return 0;
    transmit(input.first(size).subspan(sizeof(uint32_t)));
    return size;
}

// A peer that has stopped reading loses frames, as it would behind a switch.
void SocketPort::deliver(Bytes frame) { send(bytes_of(htobe32(frame.size())), frame); }

bool SocketPort::congested() const { return backlog() > max_message; }

TapPort::TapPort(EventLoop& loop, Wire& wire, const std::string& name)
    : Port(wire), loop_(loop), tap_(checked(open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC), "/dev/net/tun")) {
    ifreq request{};
    if (name.size() >= sizeof request.ifr_name) throw std::runtime_error(name + ": too long for an interface's name");
    name.copy(request.ifr_name, name.size());
    request.ifr_flags = IFF_TAP | IFF_NO_PI;
    checked(ioctl(tap_.get(), TUNSETIFF, &request), "TAP device " + name);
    loop_.watch(tap_, [this] {
        const ssize_t size = read(tap_.get(), buffer().data(), max_frame_size);
        if (size >= ETH_HLEN) transmit(size);
        if (size < 0 && errno != EAGAIN) loop_.forget(tap_);  // the device was deleted
    });
}

void TapPort::deliver(Bytes frame) {
    // This fails while the interface is down, which is one more way to lose a frame.
    [[maybe_unused]] const ssize_t written = write(tap_.get(), frame.data(), frame.size());
}

void capture(Wire& wire, const std::string& path) {
    const std::shared_ptr<pcap_t> format(pcap_open_dead(DLT_EN10MB, max_frame_size), pcap_close);
    pcap_dumper_t* opened = pcap_dump_open(format.get(), path.c_str());
    if (!opened) throw std::runtime_error(pcap_geterr(format.get()));
    wire.observer = [file = std::shared_ptr<pcap_dumper_t>(opened, pcap_dump_close)](Bytes frame) {
        pcap_pkthdr header{.caplen = uint32_t(frame.size()), .len = uint32_t(frame.size())};
        gettimeofday(&header.ts, nullptr);
        pcap_dump(reinterpret_cast<u_char*>(file.get()), &header, frame.data());
    };
}

}  // namespace ionic::model
