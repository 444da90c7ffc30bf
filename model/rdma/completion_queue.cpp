// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/completion_queue.hpp"

#include <utility>

namespace ionic::model {

ionic_cqe make_cqe(ionic_cqe_type type, uint32_t queue, uint32_t status, uint32_t length) {
    auto entry = load<ionic_cqe>({});
    entry.status_or_length = htobe32(status ? status : length);
    entry.control =
        htobe32(field_prep(IONIC_CQE_QID, queue) | field_prep(IONIC_CQE_TYPE, type) | (status ? IONIC_CQE_ERROR : 0));
    return entry;
}

CompletionQueue::CompletionQueue(Chip& chip, uint32_t id, Ring ring, uint32_t page, EventQueue& notices,
                                 EventQueue& errors)
    : chip_(chip), id_(id), ring_(std::move(ring)), page_(page), notices_(notices), errors_(errors) {
    require(page < chip.options.doorbell_pages, IONIC_ADMIN_BAD_INDEX, "no such doorbell page");
}

bool CompletionQueue::push(std::span<const ionic_cqe> entries, bool solicited) {
    if (overflowed_ || produced_ - consumed_ + entries.size() > ring_.mask) {
        if (!std::exchange(overflowed_, true)) errors_.raise(IONIC_EQE_CQ, IONIC_EVENT_CQ_ERROR, id_);
        return false;
    }
    // Backwards, since software reads no further than the first entry that is missing.
    for (size_t i = entries.size(); i-- > 0;) {
        ionic_cqe entry = entries[i];
        solicited |= bool(be32toh(entry.control) & IONIC_CQE_ERROR);
        if (chip_.may_garble_completion(writable_bytes_of(entry))) entry.control &= ~htobe32(IONIC_CQE_COLOR);
        entry.control |= htobe32(ring_.color_at(produced_ + i));
        ring_.memory.publish(ring_.offset_of(produced_ + i), bytes_of(entry));
    }
    produced_ += entries.size();
    if (solicited) solicited_end_ = produced_;
    notify_if_due();
    return true;
}

void CompletionQueue::ring(const Doorbell& doorbell) {
    if (!chip_.accepts(doorbell, page_, ring_.mask)) return;
    if (doorbell.ring == IONIC_RING_INDEX) {
        const uint64_t consumed = consumed_ + ((doorbell.index - consumed_) & ring_.mask);
        if (consumed > produced_) return chip_.reject(doorbell, "doorbell-index", "past the last CQE written");
        consumed_ = consumed;
    } else if (doorbell.ring == IONIC_RING_ARM_ANY || doorbell.ring == IONIC_RING_ARM_SOLICITED) {
        arm(doorbell.ring == IONIC_RING_ARM_ANY ? Armed::any : Armed::solicited, doorbell.index);
    } else {
        chip_.reject(doorbell, "doorbell-queue", "no such ring");
    }
}

void CompletionQueue::arm(Armed wanted, uint32_t count) {
    const bool repeated = std::exchange(arm_counts_[wanted == Armed::any], count) == count;
    if (chip_.options.strict_arming) {
        if (repeated) return;
        solicited_end_ = 0;
    }
    armed_ = std::max(armed_, wanted);
    notify_if_due();
}

void CompletionQueue::notify_if_due() {
    if (armed_ == Armed::no || (armed_ == Armed::any ? produced_ : solicited_end_) <= consumed_) return;
    armed_ = Armed::no;
    notices_.raise(IONIC_EQE_CQ, IONIC_EVENT_CQ_NOTIFY, id_);
}

}  // namespace ionic::model
