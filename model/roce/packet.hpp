// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// RoCEv2 packets: the transport headers of RC and UD, and the invariant CRC.
#pragma once

#include "roce/path.hpp"

namespace ionic::model {

// PSNs, MSNs and QP numbers have 24 bits.
inline constexpr uint32_t mask24 = 0xffffff;
inline constexpr unsigned max_mtu_log2 = 12;

// The ACK header's syndrome. An RNR NAK adds its timer.
enum Syndrome : uint8_t {
    syndrome_reserved = 0x80,
    syndrome_kind = 0x60,
    ack = 0x1f,  // with no credit count
    rnr_nak = 0x20,
    nak_sequence = 0x60,
    nak_invalid_request = 0x61,
    nak_access = 0x62,
    nak_operation = 0x63,
};

struct Packet {
    // An opcode is one operation, with its place in the message and any extras.
    enum Trait : uint32_t {
        send = 1 << 0,
        write = 1 << 1,
        read = 1 << 2,
        compare_swap = 1 << 3,
        fetch_add = 1 << 4,
        read_response = 1 << 5,
        atomic_response = 1 << 6,
        acknowledge = 1 << 7,
        first = 1 << 8,
        last = 1 << 9,
        immediate = 1 << 10,
        invalidate = 1 << 11,
        datagram = 1 << 12,

        only = first | last,
        atomic = compare_swap | fetch_add,
        response = read_response | atomic_response | acknowledge,
    };

    [[nodiscard]] bool has(uint32_t any_of) const { return traits & any_of; }
    static uint32_t place(uint32_t index, uint32_t count) {
        return (index == 0 ? first : 0U) | (index + 1 == count ? last : 0U);
    }

    uint32_t traits = 0;
    bool solicited = false, ack_request = false;
    uint32_t dest_qp = 0, psn = 0;

    // Each of these is on the wire only if the opcode has it.
    uint32_t qkey = 0, source_qp = 0;
    uint64_t address = 0;
    uint32_t rkey = 0, length = 0;
    uint64_t swap_or_add = 0, compare = 0, original = 0;
    uint32_t operand = 0;  // immediate data, or the key to invalidate
    uint8_t syndrome = 0;
    uint32_t msn = 0;

    // Set by `parse`, and pointing into its frame.
    Bytes payload, frame, ip_header;
};

enum class Parsed { good, not_roce, malformed, bad_icrc };
[[nodiscard]] Parsed parse(Bytes frame, Packet& packet);

// Writes the headers, and returns the place for the payload.
WritableBytes begin_frame(WritableBytes frame, const Path& path, const Packet& packet, size_t payload_size);
// Adds what follows that payload, and returns the frame's size.
size_t end_frame(WritableBytes frame, const Path& path, Bytes payload);

}  // namespace ionic::model
