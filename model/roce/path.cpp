// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "roce/path.hpp"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "base/violations.hpp"
#include "wire/frame.hpp"

namespace ionic::model {

std::optional<Envelope> Envelope::of(Bytes frame) {
    const size_t ip = header_size_of(frame);
    const uint16_t type = type_of_payload(frame);
    if (type == ETH_P_IP) {
        const auto header = load<iphdr>(frame, ip);
        if (header.version != 4 || header.ihl != sizeof header / 4 || header.protocol != IPPROTO_UDP ||
            be16toh(header.frag_off) & (IP_MF | IP_OFFMASK))
            return std::nullopt;
    } else if (type != ETH_P_IPV6 || load<ip6_hdr>(frame, ip).ip6_nxt != IPPROTO_UDP) {
        return std::nullopt;
    }
    const size_t udp = ip + (type == ETH_P_IP ? sizeof(iphdr) : sizeof(ip6_hdr)), end = udp + sizeof(udphdr);
    if (frame.size() < end || be16toh(load<udphdr>(frame, udp).dest) != roce_port) return std::nullopt;
    return Envelope{ip, udp, end, type == ETH_P_IPV6};
}

Path::Path(AddressSpace& host, uint64_t address, size_t size, uint8_t profile) {
    require(size <= bytes_.size(), IONIC_ADMIN_BAD_ATTRIBUTE, "the header template is too long");
    require(host.read(address, WritableBytes(bytes_).first(size)), IONIC_ADMIN_BAD_ATTRIBUTE);
    const auto envelope = Envelope::of(bytes_);
    require(envelope && envelope->end == size, IONIC_ADMIN_BAD_ATTRIBUTE, "the header template is not RoCEv2");
    envelope_ = *envelope;
    const unsigned untagged = envelope_.ipv6 ? IONIC_HEADER_IPV6 : IONIC_HEADER_IPV4;
    require(profile == untagged + vlan_tag_of(bytes_).has_value(), IONIC_ADMIN_BAD_ATTRIBUTE,
            "the header template differs from its profile");
}

}  // namespace ionic::model
