// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What each verbs opcode and its flags mean on a given firmware and QP type.
#pragma once

#include <array>

#include "work_ring.hpp"

namespace ionic::detail {

// The layout of a send WQE after its header.
enum class Body : uint8_t { refused, rdma, send, send_invalidate, datagram, atomic_v1, atomic_v2, invalidate, bind };

struct Operation {
    uint32_t head = 0;  // with the colour of a ring's first lap
    Body body = Body::refused;
    uint8_t record_flags = 0;
    int8_t immediate_mask = 0;  // all ones or none
    int8_t usual = 0;           // of a request that points to its data: 1 for a send, and -1 if it has a remote address
};

inline constexpr unsigned opcode_count = IBV_WR_SEND_WITH_INV + 1;
// Of the ibv_send_flags that mean something here.
inline constexpr unsigned flag_combinations = 2 * IBV_SEND_INLINE;
using Operations = std::array<Operation, opcode_count * flag_combinations>;

[[nodiscard]] constexpr unsigned operation_index(unsigned opcode, unsigned flags) {
    return opcode * flag_combinations + flags % flag_combinations;
}

[[nodiscard]] constexpr uint32_t wqe_flags(unsigned flags) {
    return IONIC_WQE_COLOR | (flags & IBV_SEND_FENCE ? IONIC_WQE_FENCE : 0) |
           (flags & IBV_SEND_SIGNALED ? IONIC_WQE_SIGNALED : 0) |
           (flags & IBV_SEND_SOLICITED ? IONIC_WQE_SOLICITED : 0);
}

[[nodiscard]] constexpr Operations make_operations(unsigned firmware, ibv_qp_type type) {
    constexpr uint8_t v2_opcodes[] = IONIC_V2_OPCODE_TABLE;
    constexpr uint32_t no_event = IBV_SEND_SOLICITED, no_data = no_event | IBV_SEND_INLINE;
    Operations table;
    const auto add = [&](ibv_wr_opcode verb, ionic_v1_opcode opcode, Body body, ibv_wc_opcode completion,
                         uint32_t refused = 0) {
        const bool immediate = verb == IBV_WR_SEND_WITH_IMM || verb == IBV_WR_RDMA_WRITE_WITH_IMM;
        const bool local = body == Body::datagram || body == Body::invalidate || body == Body::bind;
        const uint32_t wire_opcode = firmware == 1 ? uint8_t(opcode) : v2_opcodes[opcode];
        for (unsigned flags = 0; flags < flag_combinations; ++flags) {
            if (flags & refused) continue;
            const uint8_t record =
                completion | (local ? SendRecord::local : 0) | (flags & IBV_SEND_SIGNALED ? SendRecord::signaled : 0);
            const int usual = flags & IBV_SEND_INLINE ? 0 : (body == Body::send) - (body == Body::rdma);
            table[operation_index(verb, flags)] = {wire_opcode | head_flags(wqe_flags(flags)), body, record,
                                                   int8_t(-immediate), int8_t(usual)};
        }
    };

    const Body send = type == IBV_QPT_UD ? Body::datagram : Body::send;
    add(IBV_WR_SEND, IONIC_V1_SEND, send, IBV_WC_SEND);
    add(IBV_WR_SEND_WITH_IMM, IONIC_V1_SEND_IMM, send, IBV_WC_SEND);
    if (type == IBV_QPT_UD) return table;

    const Body atomic = firmware == 1 ? Body::atomic_v1 : Body::atomic_v2;
    add(IBV_WR_SEND_WITH_INV, IONIC_V1_SEND_INV, Body::send_invalidate, IBV_WC_SEND);
    add(IBV_WR_RDMA_WRITE, IONIC_V1_WRITE, Body::rdma, IBV_WC_RDMA_WRITE, no_event);
    add(IBV_WR_RDMA_WRITE_WITH_IMM, IONIC_V1_WRITE_IMM, Body::rdma, IBV_WC_RDMA_WRITE);
    add(IBV_WR_RDMA_READ, IONIC_V1_READ, Body::rdma, IBV_WC_RDMA_READ, no_data);
    add(IBV_WR_ATOMIC_CMP_AND_SWP, IONIC_V1_COMPARE_SWAP, atomic, IBV_WC_COMP_SWAP, no_data);
    add(IBV_WR_ATOMIC_FETCH_AND_ADD, IONIC_V1_FETCH_ADD, atomic, IBV_WC_FETCH_ADD, no_data);
    add(IBV_WR_LOCAL_INV, IONIC_V1_LOCAL_INV, Body::invalidate, IBV_WC_LOCAL_INV, no_data);
    add(IBV_WR_BIND_MW, IONIC_V1_BIND, Body::bind, IBV_WC_BIND_MW, no_data);
    return table;
}

}  // namespace ionic::detail
