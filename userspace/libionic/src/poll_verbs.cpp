// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// ibv_poll_cq() and ibv_start_poll(), as fronts on the data path.
#include <mutex>

#include "clock.hpp"
#include "cq.hpp"

using namespace ionic;
using namespace ionic::detail;

namespace {

// Apart from the test for an idle CQ, which then saves no registers.
[[gnu::noinline]] int poll_busy(CompletionQueue& cq, int count, ibv_wc* completions) {
    if (count <= 0) [[unlikely]]
        return count ? -EINVAL : 0;
    const std::lock_guard guard(cq.lock);
    return static_cast<int>(poll(cq, {completions, completions + count, nullptr}) - completions);
}

template <bool timestamps>
IONIC_INLINE bool poll_one(Cq& cq) {
    ibv_wc* const first = &cq.completion;
    if (poll(cq.state, {first, first + 1, timestamps ? &cq.ticks : nullptr}) == first) return false;
    cq.verbs.wr_id = first->wr_id;
    cq.verbs.status = first->status;
    return true;
}

template <bool timestamps>
[[gnu::noinline]] int next_poll(ibv_cq_ex* verbs) {
    return poll_one<timestamps>(Cq::of(verbs)) ? 0 : ENOENT;
}

void end_poll(ibv_cq_ex* verbs) {
    Cq& cq = Cq::of(verbs);
    cq.polling_thread.store(0);
    cq.state.lock.unlock();
}

template <bool timestamps>
[[gnu::noinline]] int start_busy_poll(Cq& cq) {
    cq.state.lock.lock();
    cq.polling_thread.store(this_thread());
    if (poll_one<timestamps>(cq)) [[likely]]
        return 0;
    end_poll(&cq.verbs);
    return ENOENT;
}

template <bool timestamps>
int start_poll(ibv_cq_ex* verbs, ibv_poll_cq_attr* attr) {
    if (attr && attr->comp_mask) [[unlikely]]
        return EINVAL;
    Cq& cq = Cq::of(verbs);
    return idle(cq.state) ? ENOENT : start_busy_poll<timestamps>(cq);
}

// Ticks of 0 mean that the completion has no time: software made it, or the device does not stamp its CQEs.
uint64_t read_wallclock(ibv_cq_ex* verbs) {
    const uint64_t ticks = Cq::of(verbs).ticks;
    return ticks ? Clock(*Context::of(verbs->context).clock()).nanoseconds_at(ticks) : 0;
}

}  // namespace

int ionic_poll_cq(ibv_cq* verbs, int count, ibv_wc* completions) {
    CompletionQueue& cq = Cq::of(verbs).state;
    return idle(cq) ? 0 : poll_busy(cq, count, completions);
}

void ionic::set_polling_calls(ibv_cq_ex& cq, bool timestamps) {
    cq.start_poll = timestamps ? start_poll<true> : start_poll<false>;
    cq.next_poll = timestamps ? next_poll<true> : next_poll<false>;
    cq.end_poll = end_poll;
    cq.read_opcode = [](ibv_cq_ex* self) { return Cq::of(self).completion.opcode; };
    cq.read_vendor_err = [](ibv_cq_ex* self) { return Cq::of(self).completion.vendor_err; };
    cq.read_byte_len = [](ibv_cq_ex* self) { return Cq::of(self).completion.byte_len; };
    cq.read_imm_data = [](ibv_cq_ex* self) { return Cq::of(self).completion.imm_data; };
    cq.read_qp_num = [](ibv_cq_ex* self) { return Cq::of(self).completion.qp_num; };
    cq.read_src_qp = [](ibv_cq_ex* self) { return Cq::of(self).completion.src_qp; };
    cq.read_wc_flags = [](ibv_cq_ex* self) { return Cq::of(self).completion.wc_flags; };
    cq.read_sl = [](ibv_cq_ex* self) { return Cq::of(self).completion.sl; };
    cq.read_slid = [](ibv_cq_ex*) { return uint32_t{0}; };
    cq.read_dlid_path_bits = [](ibv_cq_ex*) { return uint8_t{0}; };
    if (!timestamps) return;
    cq.read_completion_ts = [](ibv_cq_ex* self) { return Cq::of(self).ticks; };
    cq.read_completion_wallclock_ns = read_wallclock;
}
