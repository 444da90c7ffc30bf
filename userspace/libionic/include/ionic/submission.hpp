// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One run of a command list. It posts as much as the queue takes, and the rest as completions come in.
#pragma once

#include "command_list.hpp"

namespace ionic {
inline namespace v1 {

// The list must stay as it is until the run is done.
class Submission {
public:
    explicit Submission(const CommandList& list) : list_(list) { advance(); }

    [[nodiscard]] bool done() const { return completed_ == list_.requests(); }

    // Offer it each completion of the QP's CQ; with several runs on one QP, offer it to the oldest that is not done.
    // Returns whether it was this run's. Throws, naming the command, if that failed.
    bool take(const ibv_wc& completion) {
        const bool own = completion.qp_num == list_.qp_->sends.source.qp_num && completion.wr_id >= CommandList::id_tag;
        if (own) {
            const auto request = uint32_t(completion.wr_id);
            if (completion.status != IBV_WC_SUCCESS) [[unlikely]]
                fail(completion, request);
            if (completion.opcode != IBV_WC_RECV) completed_ = request + 1;
        }
        advance();
        return own;
    }

private:
    [[gnu::cold]] void fail(const ibv_wc& completion, size_t request) const {
        const auto command = std::ranges::upper_bound(list_.commands_, request, {}, &CommandList::Command::end);
        if (command == list_.commands_.end()) return check(completion);
        throw_failure(completion,
                      "command " + std::to_string(command - list_.commands_.begin()) + " (" + command->name + ")");
    }

    // Posts up to the next barrier, with one doorbell.
    void advance() {
        if (posted_ == list_.requests()) return;
        const auto barrier = std::ranges::upper_bound(list_.barriers_, posted_);
        if (barrier != list_.barriers_.begin() && barrier[-1] == posted_ && completed_ < posted_) return;
        const size_t wanted = (barrier == list_.barriers_.end() ? list_.requests() : *barrier) - posted_;

        detail::QueuePairState& qp = *list_.qp_;
        detail::SendQueue& sq = qp.sq;
        const detail::Guard<Locking::shared> guard(sq.ring.lock);
        if (!sq.ring.open.peek()) Status{EINVAL, "command list request", qp.sends.source.qp_num, posted_}.check();
        uint32_t position = sq.ring.posted.peek();
        uint32_t count = std::min<size_t>(wanted, count_room(sq, position));
        if (list_.side_ == Side::local) count = post_receives(count);

        // A long list asks for a completion halfway, so that the device has work while the queue is refilled.
        const uint32_t half = count < wanted ? count / 2 : 0;
        for (const uint32_t part : {half, count - half}) {
            copy(sq, position, part);
            position += part;
        }
        detail::submit<detail::announce<Place::granted>>(sq.ring, position, &qp.sends.source);
    }

    // Returns how many there was room for.
    [[nodiscard]] uint32_t post_receives(uint32_t count) const {
        detail::QueuePairState& qp = *list_.qp_;
        const detail::Guard<Locking::shared> guard(qp.rq.ring.lock);
        const uint32_t start = qp.rq.ring.posted.peek();
        uint32_t added = 0;
        for (; added < count; ++added) {
            ibv_sge target = list_.local_targets_[posted_ + added];
            if (build_receive(qp.rq, start + added, {CommandList::id_tag | (posted_ + added), nullptr, &target, 1}))
                break;
        }
        submit(qp.rq.ring, start + added, &qp.receives.source);
        return added;
    }

    // Copies the next requests to the ring, with their slots' numbers and colour, and signals the last.
    void copy(detail::SendQueue& sq, uint32_t position, uint32_t count) {
        constexpr size_t head = offsetof(ionic_wqe_header, opcode), body = sizeof(ionic_wqe_header);
        if (count == 0) return;
        const uint32_t last = (position + count - 1) & sq.ring.mask;
        const size_t stride = sq.ring.stride;
        while (count > 0) {
            const uint32_t first = position & sq.ring.mask, run = std::min(count, sq.ring.mask + 1 - first);
            const uint64_t color = htole64(color_flip(sq, position));
            const auto* from = reinterpret_cast<const std::byte*>(&list_.wqes_[posted_]);
            std::byte* to = sq.ring.slots + first * stride;
            for (uint64_t slot = first; slot < first + run; ++slot, from += sizeof(ionic_wqe), to += stride) {
                uint64_t header[2] = {htole64(slot), 0};
                std::memcpy(&header[1], from + head, sizeof header[1]);
                header[1] ^= color;
                std::memcpy(to, header, body);
                std::memcpy(to + body, from + body, sizeof(ionic_wqe) - body);
            }
            std::memcpy(&sq.records[first], &list_.records_[posted_], run * sizeof(detail::SendRecord));
            posted_ += run;
            position += run;
            count -= run;
        }
        wqe_at(sq.ring, last).header.flags |= htobe16(IONIC_WQE_SIGNALED);
        sq.records[last].flags |= detail::SendRecord::signaled;
    }

    const CommandList& list_;
    size_t posted_ = 0, completed_ = 0;
};

// Runs a list to its end. Other completions on the CQ go to `other`.
template <Locking locking, class Other>
void run(const CommandList& list, const CompletionQueue<locking>& cq, Other other) {
    for (Submission submission(list); !submission.done();) {
        ibv_wc completion;
        if (cq.poll({&completion, 1}).empty())
            detail::relax();
        else if (!submission.take(completion))
            other(completion);
    }
}

// For a CQ that has no other completions. One that comes anyway is an error, and so is not lost silently.
template <Locking locking>
void run(const CommandList& list, const CompletionQueue<locking>& cq) {
    run(list, cq, [](const ibv_wc& stray) {
        check(stray);
        throw Error(EINVAL,
                    "running a list: request " + std::to_string(stray.wr_id) + " completed on its CQ; pass a handler");
    });
}

}  // namespace v1
}  // namespace ionic
