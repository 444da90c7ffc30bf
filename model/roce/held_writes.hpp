// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Parts of one QP's incoming data for relaxed regions that have not landed yet, so that later data overtakes them.
#pragma once

#include "roce/transport.hpp"

namespace ionic::model {

class HeldWrites {
public:
    HeldWrites(Services& services, QueuePair& qp) : services_(services), qp_(qp) {}

    // May keep the start of a packet's payload back. Returns the rest, which the caller places now.
    // `access` is the right that the key must have: a remote write, or a local one for a send.
    [[nodiscard]] Bytes hold_some(uint64_t psn, const KeyUser& user, uint32_t access, uint32_t key, uint64_t address,
                                  Bytes payload);
    // The same for a payload at `offset` of a receive. Returns nothing unless that is in one relaxed segment.
    [[nodiscard]] std::optional<Bytes> hold_some(uint64_t psn, const WorkRequest& buffer, uint64_t offset,
                                                 Bytes payload);
    // Places everything, in any order. If a region has gone meanwhile, returns the first PSN that was held.
    [[nodiscard]] std::optional<uint64_t> release();
    [[nodiscard]] bool empty() const { return pieces_.empty(); }

private:
    struct Piece {
        KeyUser user;
        uint32_t access, key;
        uint64_t address;
        std::vector<uint8_t> bytes;
    };

    Services& services_;
    QueuePair& qp_;
    uint64_t first_psn_ = 0;
    std::vector<Piece> pieces_;
};

}  // namespace ionic::model
