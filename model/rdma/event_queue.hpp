// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A ring of events with its interrupt. The device never learns how far the driver has read.
#pragma once

#include "ionic-queues.h"
#include "rdma/page_map.hpp"

namespace ionic::model {

class EventQueue {
public:
    EventQueue(Chip& chip, Ring ring, Interrupt& interrupt)
        : chip_(chip), ring_(std::move(ring)), interrupt_(interrupt) {}

    void raise(ionic_eqe_type type, unsigned code, uint32_t id) {
        const uint32_t entry =
            field_prep(IONIC_EQE_QID, id) | field_prep(IONIC_EQE_CODE, code) | field_prep(IONIC_EQE_TYPE, type);
        if (chip_.faults.strike(Fault::nonsense_events, chip_.options.nonsense_event)) {
            uint32_t nonsense = entry;
            chip_.faults.garble(writable_bytes_of(nonsense));
            write(nonsense & ~IONIC_EQE_COLOR);
        }
        write(entry);
    }

private:
    void write(uint32_t entry) {
        entry |= ring_.color_at(produced_);
        ring_.memory.publish(ring_.offset_of(produced_++), bytes_of(htobe32(entry)));
        interrupt_.raise_for_rdma();
    }

    Chip& chip_;
    Ring ring_;
    Interrupt& interrupt_;
    uint32_t produced_ = 0;
};

}  // namespace ionic::model
