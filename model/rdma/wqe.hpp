// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Work requests, decoded from their slots.
#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "ionic-queues.h"

namespace ionic::model {

struct Segment {
    uint64_t address;
    uint32_t length, key;
};
using ScatterList = std::vector<Segment>;

struct WorkRequest {
    ionic_wqe wqe{};                         // as fetched, for the fields that only one opcode has
    ionic_v1_opcode opcode = IONIC_V1_SEND;  // whatever the firmware version
    uint16_t index = 0, flags = 0;
    uint32_t length = 0;
    ScatterList list;
    std::vector<uint8_t> inline_data;
    // Why the request cannot run. A malformed one has a reason too.
    ionic_cqe_status status = IONIC_STATUS_OK;
    const char* malformed = nullptr;

    [[nodiscard]] bool is_atomic() const { return opcode == IONIC_V1_COMPARE_SWAP || opcode == IONIC_V1_FETCH_ADD; }
    // Whether the peer answers with data.
    [[nodiscard]] bool fetches() const { return opcode == IONIC_V1_READ || is_atomic(); }
    [[nodiscard]] bool changes_keys() const { return opcode >= IONIC_V1_FAST_REG; }
};

WorkRequest decode_send(Bytes slot, unsigned firmware_version, bool speculative_allowed);
WorkRequest decode_receive(Bytes slot, bool speculative_allowed);

}  // namespace ionic::model
