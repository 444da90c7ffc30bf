// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/admin_queue.hpp"

namespace ionic::model {

AdminQueue::AdminQueue(Chip& chip, uint32_t id, Ring ring, uint32_t page, std::shared_ptr<CompletionQueue> cq, Run run)
    : chip_(chip),
      id_(id),
      ring_(std::move(ring)),
      page_(page),
      cq_(std::move(cq)),
      run_(std::move(run)),
      gate_(chip, CommandKind::admin, [this] { run_waiting(); }),
      runner_(chip.scheduler, [this] { run_waiting(); }) {}

void AdminQueue::ring(const Doorbell& doorbell) {
    if (!chip_.accepts(doorbell, page_, ring_.mask, next_, producer_) || chip_.options.stall_admin ||
        chip_.misses_doorbell())
        return;
    producer_ = doorbell.index;
    // In turn, or on a busy host a QP's destruction could overtake its last send.
    runner_.wake();
}

void AdminQueue::run_waiting() {
    while (next_ != producer_ && gate_.open())
        if (!run_one((producer_ - next_) & ring_.mask)) return;
}

bool AdminQueue::run_one(uint32_t slots_waiting) {
    constexpr size_t slot_size = 1 << IONIC_ADMIN_STRIDE_LOG2;
    ionic_admin_header header{};
    if (!ring_.memory.read(ring_.offset_of(next_), writable_bytes_of(header))) return false;
    const size_t size = sizeof header + le16toh(header.length), slots = (size + slot_size - 1) / slot_size;
    if (slots > slots_waiting) {
        chip_.violation("bad-admin-command", "opcode ", header.opcode, " runs past the doorbell's index");
        return false;
    }
    const Verdict verdict = gate_.admit(header.opcode);
    if (verdict == Verdict::wait) return false;
    std::vector<uint8_t> command(slots * slot_size);
    for (size_t i = 0; i < slots; ++i)
        ring_.memory.read(ring_.offset_of(next_ + i), WritableBytes(command).subspan(i * slot_size, slot_size));

    uint32_t status = IONIC_ADMIN_OK, response_size = 0;
    try {
        require(verdict == Verdict::run, IONIC_ADMIN_BAD_COMMAND);
        response_size = run_(header.opcode, Bytes(command).first(size).subspan(sizeof header));
    } catch (const Refusal& refusal) {
        if (refusal.reason) chip_.violation("bad-admin-command", "opcode ", header.opcode, ": ", refusal.reason);
        status = refusal.status;
    }
    ionic_cqe entry = make_cqe(IONIC_CQE_ADMIN, id_, status, response_size);
    entry.admin = {.index = htobe16(next_), .opcode = header.opcode};
    next_ = (next_ + slots) & ring_.mask;
    if (!cq_->push({&entry, 1})) chip_.violation("admin-cq-overflow", "CQ ", cq_->id());
    return true;
}

}  // namespace ionic::model
