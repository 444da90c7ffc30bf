// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/work_queue.hpp"

#include "pci/identity.hpp"

namespace ionic::model {

WorkQueue::WorkQueue(Chip& chip, EntryPool& pool, const Ring::Layout& layout, uint32_t page, bool speculative)
    : chip_(chip),
      ring_(chip, pool, layout, IONIC_WQE_MIN_LOG2, chip.options.max_stride),
      page_(page),
      speculative_(speculative) {
    require(page < chip.options.doorbell_pages, IONIC_ADMIN_BAD_INDEX, "no such doorbell page");
}

uint32_t WorkQueue::advance(const Doorbell& doorbell) {
    const uint32_t added = (doorbell.index - produced_) & ring_.mask;
    produced_ += added;
    return added;
}

void WorkQueue::ring(const Doorbell& doorbell) {
    if (chip_.accepts(doorbell, page_, ring_.mask, fetched_, produced_)) plain_wqes_ += advance(doorbell);
}

void WorkQueue::ring_express(const Doorbell& doorbell, uint64_t offset, uint64_t stride) {
    // The WQE's place is the only proof of ownership, as the word itself can name any queue.
    if (!ring_.cmb_offset || offset != *ring_.cmb_offset + ring_.offset_of(produced_))
        return chip_.reject(doorbell, "express-doorbell", "the WQE is not in that queue's next slot");
    if (stride != 1U << ring_.stride_log2)
        return chip_.reject(doorbell, "express-doorbell", "wrong window for the stride");
    if (doorbell.index != ((produced_ + 1) & ring_.mask))
        return chip_.reject(doorbell, "express-doorbell", "the index is not that of the following slot");
    if (waiting() == ring_.mask) return chip_.reject(doorbell, "queue-overrun", "the ring is full");
    express_wqes_ += advance(doorbell);
}

template <class Decode>
WorkRequest WorkQueue::fetch(Decode decode) {
    std::array<uint8_t, 1 << max_stride_log2> buffer;
    const WritableBytes slot = WritableBytes(buffer).first(1U << ring_.stride_log2);
    const uint32_t position = fetched_++;
    if (!ring_.memory.read(ring_.offset_of(position), slot))
        return {.index = uint16_t(position & ring_.mask), .status = IONIC_STATUS_LOCAL_OPERATION};
    WorkRequest request = decode(slot, position);
    if (request.malformed) chip_.violation("bad-wqe", "slot ", position & ring_.mask, ": ", request.malformed);
    return request;
}

WorkRequest WorkQueue::fetch_send() {
    return fetch([this](Bytes slot, uint32_t position) {
        WorkRequest request = decode_send(slot, chip_.options.firmware_version, speculative_);
        if ((request.index ^ position) & ring_.mask)
            chip_.violation("wqe-index", "slot ", position & ring_.mask, " holds index ", request.index);
        if (chip_.options.check_color && bool(request.flags & IONIC_WQE_COLOR) != ring_.color_at(position))
            chip_.violation("wqe-color", "slot ", position & ring_.mask, " of pass ", position / (ring_.mask + 1));
        return request;
    });
}

WorkRequest WorkQueue::fetch_receive() {
    return fetch([this](Bytes slot, uint32_t position) {
        WorkRequest request = decode_receive(slot, speculative_);
        if (chip_.options.receive_index == ReceiveIndex::slot) request.index = position & ring_.mask;
        return request;
    });
}

}  // namespace ionic::model
