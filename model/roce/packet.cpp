// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "roce/packet.hpp"

#include <isa-l/crc.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "ionic-fields.hpp"

namespace ionic::model {
namespace {

struct BaseHeader {
    uint8_t opcode, flags;
    uint16_t pkey;
    uint32_t dest_qp, psn;
};
constexpr uint32_t solicited_bit = 0x80, pad_bits = 0x30, version_bits = 0x0f, ack_request_bit = 0x80000000;
constexpr uint16_t default_pkey = 0xffff, full_member = 0x8000;
constexpr size_t icrc_size = 4;

// The traits of each opcode that this device knows; 0 for the others.
constexpr auto opcodes = [] {
    using enum Packet::Trait;
    std::array<uint32_t, 0x66> table{
        send | first,
        send,
        send | last,
        send | last | immediate,
        send | only,
        send | only | immediate,
        write | first,
        write,
        write | last,
        write | last | immediate,
        write | only,
        write | only | immediate,
        read | only,
        read_response | first,
        read_response,
        read_response | last,
        read_response | only,
        acknowledge | only,
        atomic_response | only,
        compare_swap | only,
        fetch_add | only,
        0,
        send | last | invalidate,
        send | only | invalidate,
    };
    table[0x64] = datagram | send | only;
    table[0x65] = datagram | send | only | immediate;
    return table;
}();

// Passes each field after the base header to `field`, in wire order, with its size in bytes.
template <class AnyPacket, class Field>
void each_field(AnyPacket& packet, Field field) {
    using enum Packet::Trait;
    if (packet.has(datagram)) {
        field(packet.qkey, 4);
        field(packet.source_qp, 4);
    }
    if (packet.has(read | atomic) || (packet.has(write) && packet.has(first))) {
        field(packet.address, 8);
        field(packet.rkey, 4);
        if (!packet.has(atomic)) field(packet.length, 4);
    }
    if (packet.has(atomic)) {
        field(packet.swap_or_add, 8);
        field(packet.compare, 8);
    }
    if (packet.has(response) && packet.has(only)) {
        field(packet.syndrome, 1);
        field(packet.msn, 3);
    }
    if (packet.has(atomic_response)) field(packet.original, 8);
    if (packet.has(immediate | invalidate)) field(packet.operand, 4);
}

uint16_t ip_checksum(Bytes header) {
    uint32_t sum = 0;
    for (size_t at = 0; at < header.size(); at += 2) sum += load<uint16_t>(header, at);
    sum = (sum & 0xffff) + (sum >> 16);
    return ~(sum + (sum >> 16));
}

// A CRC-32 from the IP header on, after 8 bytes of ones, with ones for each field that a router may change.
uint32_t invariant_crc(Bytes frame, const Envelope& envelope) {
    constexpr size_t lead = 8;
    std::array<uint8_t, lead + sizeof(ip6_hdr) + sizeof(udphdr) + sizeof(BaseHeader)> masked;
    const Bytes headers = frame.first(envelope.end + sizeof(BaseHeader)).subspan(envelope.ip);
    const auto ones = [&](size_t at, size_t count) { std::fill_n(&masked[lead + at], count, 0xff); };
    std::fill_n(masked.begin(), lead, 0xff);
    std::ranges::copy(headers, &masked[lead]);
    if (envelope.ipv6) {
        masked[lead] |= 0x0f;
        ones(1, 3);
        ones(offsetof(ip6_hdr, ip6_hlim), 1);
    } else {
        ones(offsetof(iphdr, tos), 1);
        ones(offsetof(iphdr, ttl), 1);
        ones(offsetof(iphdr, check), 2);
    }
    ones(envelope.udp - envelope.ip + offsetof(udphdr, check), 2);
    ones(envelope.end - envelope.ip + offsetof(BaseHeader, dest_qp), 1);

    const Bytes rest = frame.subspan(envelope.ip + headers.size());
    return crc32_gzip_refl(crc32_gzip_refl(0, masked.data(), lead + headers.size()), rest.data(), rest.size());
}

}  // namespace

Parsed parse(Bytes frame, Packet& packet) {
    const auto envelope = Envelope::of(frame);
    if (!envelope) return Parsed::not_roce;
    packet.frame = frame;
    packet.ip_header = frame.first(envelope->udp).subspan(envelope->ip);
    const size_t udp_size = be16toh(load<udphdr>(frame, envelope->udp).len), end = envelope->udp + udp_size;
    const size_t ip_payload = envelope->ipv6 ? be16toh(load<ip6_hdr>(packet.ip_header).ip6_plen)
                                             : be16toh(load<iphdr>(packet.ip_header).tot_len) - sizeof(iphdr);
    if (end > frame.size() || end < envelope->end + sizeof(BaseHeader) + icrc_size || ip_payload != udp_size ||
        (!envelope->ipv6 && ip_checksum(packet.ip_header) != 0))
        return Parsed::malformed;
    const Bytes covered = frame.first(end - icrc_size);
    if (le32toh(load<uint32_t>(frame, covered.size())) != invariant_crc(covered, *envelope)) return Parsed::bad_icrc;

    const auto base = load<BaseHeader>(frame, envelope->end);
    if (base.opcode >= opcodes.size() || !opcodes[base.opcode] || base.flags & version_bits ||
        (be16toh(base.pkey) | full_member) != default_pkey)
        return Parsed::malformed;
    packet.traits = opcodes[base.opcode];
    packet.solicited = base.flags & solicited_bit;
    packet.ack_request = be32toh(base.psn) & ack_request_bit;
    packet.dest_qp = be32toh(base.dest_qp) & mask24;
    packet.psn = be32toh(base.psn) & mask24;

    size_t at = envelope->end + sizeof base;
    each_field(packet, [&](auto& value, size_t size) {
        value = be64toh(load<uint64_t>(frame, at)) >> (64 - 8 * size);
        at += size;
    });
    packet.syndrome &= ~syndrome_reserved;
    const size_t pad = field_get(pad_bits, base.flags);
    if (at + pad > covered.size()) return Parsed::malformed;
    packet.payload = covered.first(covered.size() - pad).subspan(at);
    return Parsed::good;
}

WritableBytes begin_frame(WritableBytes frame, const Path& path, const Packet& packet, size_t payload_size) {
    const BaseHeader base{
        .opcode = uint8_t(std::ranges::find(opcodes, packet.traits) - opcodes.begin()),
        .flags = uint8_t((packet.solicited ? solicited_bit : 0) | field_prep(pad_bits, -payload_size % 4)),
        .pkey = default_pkey,
        .dest_qp = htobe32(packet.dest_qp & mask24),
        .psn = htobe32((packet.psn & mask24) | (packet.ack_request ? ack_request_bit : 0)),
    };
    std::ranges::copy(path.bytes(), frame.begin());
    store(frame, path.bytes().size(), base);
    size_t at = path.bytes().size() + sizeof base;
    each_field(packet, [&](uint64_t value, size_t size) {
        store(frame, at, htobe64(value << (64 - 8 * size)));
        at += size;
    });
    return frame.subspan(at, payload_size);
}

size_t end_frame(WritableBytes frame, const Path& path, Bytes payload) {
    const Envelope& envelope = path.envelope();
    const size_t payload_end = payload.data() + payload.size() - frame.data();
    const size_t covered = payload_end + -payload.size() % 4, end = covered + icrc_size;
    store(frame, payload_end, uint32_t{0});
    store(frame, envelope.udp + offsetof(udphdr, len), htobe16(end - envelope.udp));
    store(frame, envelope.udp + offsetof(udphdr, check), uint16_t{0});
    if (envelope.ipv6) {
        store(frame, envelope.ip + offsetof(ip6_hdr, ip6_plen), htobe16(end - envelope.udp));
    } else {
        const WritableBytes header = frame.subspan(envelope.ip, sizeof(iphdr));
        store(header, offsetof(iphdr, tot_len), htobe16(end - envelope.ip));
        store(header, offsetof(iphdr, check), uint16_t{0});
        store(header, offsetof(iphdr, check), ip_checksum(header));
    }
    store(frame, covered, htole32(invariant_crc(frame.first(covered), envelope)));
    return end;
}

}  // namespace ionic::model
