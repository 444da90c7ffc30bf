// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "trouble.hpp"

#include <utility>

#include "cq.hpp"
#include "qp.hpp"
#include "threads.hpp"

namespace ionic::detail {
namespace {

SourceLinks& links_of(Source& source) { return pair_of(source).links[source.receives]; }

template <Link SourceLinks::* which>
struct List {
    SourceList& ends;

    static Link& link(Source& source) { return links_of(source).*which; }

    [[nodiscard]] bool has(Source& source) const { return ends.first == &source || link(source).previous; }

    void add(Source& source) const {
        if (has(source)) return;
        link(source) = {ends.last, nullptr};
        (ends.last ? link(*ends.last).next : ends.first) = &source;
        ends.last = &source;
    }

    void remove(Source& source) const {
        if (!has(source)) return;
        const auto [previous, next] = std::exchange(link(source), {});
        (previous ? link(*previous).next : ends.first) = next;
        (next ? link(*next).previous : ends.last) = previous;
    }
};

List<&SourceLinks::backlog> backlog(CompletionQueue& cq) { return {cq.backlog}; }
List<&SourceLinks::doomed> doomed(CompletionQueue& cq) { return {cq.doomed}; }

void add_to_backlog(Source& source) {
    CompletionQueue& cq = cq_of(source);
    cq.troubled.store(true);
    backlog(cq).add(source);
}

void mail(Source& source) {
    CompletionQueue& cq = cq_of(source);
    if (!source.mailed.exchange(true)) {
        Source*& next = links_of(source).next_mail;
        next = cq.mailbox;
        while (!cq.mailbox.compare_exchange_weak(next, &source)) {
        }
    }
    raise_event_if_armed(cq);
}

// Each post has either been published or will see `watched`. Only another thread's queue needs a barrier for that.
void fail_queues(QueuePairState& qp, bool receives_too) {
    const bool sends = !qp.sends.source.failed.exchange(true);
    const bool receives = receives_too && !qp.verbs->srq && !qp.receives.source.failed.exchange(true);
    if (sends) qp.sq.ring.watched.store(true);
    if (receives) qp.rq.ring.watched.store(true);
    if ((sends && !qp.sq.ring.lock.try_pass_through()) || (receives && !qp.rq.ring.lock.try_pass_through()))
        thread_barrier();
    if (sends) mail(qp.sends.source);
    if (receives) mail(qp.receives.source);
}

// An error CQE that names no request proves no failure, and the buffers of a QP that still runs must not be handed
// back.
void stop_if_running(QueuePairState& qp) {
    const ibv_qp_state state = device_state(qp.verbs);
    ibv_qp_attr attr{.qp_state = IBV_QPS_ERR};
    if (state >= IBV_QPS_INIT && state <= IBV_QPS_SQD && !glue_modify_qp(qp.verbs, &attr, IBV_QP_STATE)) fail(qp);
}

void fail_every_source(const CompletionQueue& cq) {
    for (const SourceTable* table : {&cq.senders, &cq.receivers})
        for (Source* source : std::span(table->buckets, table->size))
            if (source) fail(pair_of(*source));
}

IONIC_INLINE void set_failure(ibv_wc& wc, uint32_t status) {
    static constexpr ibv_wc_status by_status[] = {
        IBV_WC_GENERAL_ERR,       IBV_WC_LOC_LEN_ERR,    IBV_WC_LOC_QP_OP_ERR, IBV_WC_LOC_PROT_ERR,
        IBV_WC_WR_FLUSH_ERR,      IBV_WC_MW_BIND_ERR,    IBV_WC_BAD_RESP_ERR,  IBV_WC_LOC_ACCESS_ERR,
        IBV_WC_REM_INV_REQ_ERR,   IBV_WC_REM_ACCESS_ERR, IBV_WC_REM_OP_ERR,    IBV_WC_RETRY_EXC_ERR,
        IBV_WC_RNR_RETRY_EXC_ERR, IBV_WC_GENERAL_ERR,    IBV_WC_LOC_QP_OP_ERR};
    static_assert(std::size(by_status) == IONIC_STATUS_BAD_SGL + 1);
    wc.status = status < std::size(by_status) ? by_status[status] : IBV_WC_GENERAL_ERR;
    wc.vendor_err = status;
    wc.byte_len = 0;
}

// Sends. An offset counts from the oldest outstanding request.

uint32_t outstanding(SendProgress& sends) { return pair_of(sends).sq.ring.posted.load() - sends.released.peek(); }
uint32_t slot_at(const SendProgress& sends, uint32_t offset) { return (sends.released.peek() + offset) & sends.mask; }
SendRecord& record_at(SendProgress& sends, uint32_t offset) { return sends.records[slot_at(sends, offset)]; }

// A request keeps its first failure.
void mark(const SendProgress& sends, uint32_t slot, std::optional<uint32_t> failure, __le64 index_time) {
    SendRecord& record = sends.records[slot];
    if (record.flags & SendRecord::failed) return;
    record.flags |= SendRecord::done | (failure ? SendRecord::failed : 0);
    if (failure) record.length_or_status = *failure;
    if (sends.index_times) sends.index_times[slot] = index_time;
}

void finish(SendProgress& sends, uint32_t offset, std::optional<uint32_t> failure, __le64 index_time) {
    sends.marked += !(record_at(sends, offset).flags & SendRecord::done);
    mark(sends, slot_at(sends, offset), failure, index_time);
}

// Gives false if the CQE does not name an unfinished request.
bool absorb_npg(SendProgress& sends, const ionic_cqe& cqe, std::optional<uint32_t> failure) {
    const uint32_t slot = index_in(cqe.send.index_time);
    const uint32_t offset = (slot - sends.released.peek()) & sends.mask;
    if (slot > sends.mask || offset >= outstanding(sends)) return false;
    const uint8_t flags = sends.records[slot].flags;
    if (flags & SendRecord::done || !(failure || flags & SendRecord::local)) return false;
    finish(sends, offset, failure, cqe.send.index_time);
    return true;
}

bool absorb_msn(SendProgress& sends, const ionic_cqe& cqe, std::optional<uint32_t> failure) {
    const uint32_t available = outstanding(sends);
    const uint32_t reached = sends.released.peek() + sends.scanned - sends.unnumbered;
    uint32_t messages = (be32toh(cqe.send.msn) - reached) & msn_mask;
    if (!messages || messages > available) return false;
    uint32_t end = sends.scanned;
    for (; messages && end < available; ++end) messages -= !(record_at(sends, end).flags & SendRecord::local);
    if (messages) return false;

    for (; sends.scanned < end; ++sends.scanned) {
        if (record_at(sends, sends.scanned).flags & SendRecord::local)
            ++sends.unnumbered;
        else
            finish(sends, sends.scanned, sends.scanned == end - 1 ? failure : std::nullopt, cqe.send.index_time);
    }
    return true;
}

// Nothing succeeds after a request that did not.
void flush_outstanding(SendProgress& sends) {
    sends.plain = 0;
    const uint32_t released = sends.released.peek(), end = outstanding(sends);
    for (uint32_t offset = sends.ready; offset < end; ++offset)
        mark(sends, (released + offset) & sends.mask, IONIC_STATUS_FLUSHED, 0);
    sends.marked = sends.ready = end;
}

// Gives whether more is ready than fitted.
bool report(SendProgress& sends, Output& output) {
    Output out = output;  // a copy stays in registers
    const uint32_t qp_num = sends.source.qp_num, released = sends.released.peek(), ready = sends.ready;
    uint32_t count = 0;
    for (; count < ready && !out.full(); ++count) {
        const uint32_t slot = (released + count) & sends.mask;
        const SendRecord& record = sends.records[slot];
        const __le64 index_time = sends.index_times ? sends.index_times[slot] : 0;
        if (record.flags & SendRecord::failed)
            set_failure(emit(out, record, qp_num, index_time), record.length_or_status);
        else if (record.flags & SendRecord::signaled)
            emit(out, record, qp_num, index_time);
    }
    output = out;
    const uint32_t scanned = std::min(count, sends.scanned);
    sends.scanned -= scanned;
    sends.unnumbered += count - scanned;
    sends.marked -= count;
    sends.ready -= count;
    sends.released.store(released + count);
    return sends.ready;
}

// Receives.

// Flushes in the order of posting, past those that have completed. Gives whether there may be more.
bool report(ReceiveProgress& receives, Output& out) {
    const WorkRing& ring = pair_of(receives).rq.ring;
    const uint32_t posted = ring.posted.load();
    for (; receives.flushed != posted && !out.full(); ++receives.flushed) {
        ReceiveRecord& record = receives.records[receives.flushed & ring.mask];
        if (lap_of(record) != lap_at(ring, receives.flushed)) continue;
        set_failure(emit(out, record.wr_id, IBV_WC_RECV, 0, receives.source.qp_num, 0), IONIC_STATUS_FLUSHED);
        set_lap(record, 0);
    }
    return receives.flushed != posted;
}

// Starts flushing, or extends it to the latest posts.
void flush(Source& source) {
    QueuePairState& qp = pair_of(source);
    const bool starting = !std::exchange(source.flushing, true);
    if (!source.receives) {
        flush_outstanding(qp.sends);
    } else if (starting) {
        qp.receives.index_limit = 0;
        qp.receives.flushed = qp.rq.ring.posted.load() - qp.rq.ring.mask;
    }
    add_to_backlog(source);
    // A UD QP whose send fails enters SQE, and goes on receiving.
    if (starting) fail_queues(qp, source.receives || qp.verbs->qp_type != IBV_QPT_UD);
}

// An error, or a success that take_receive() refused. The output has room.
void take_unusual(ReceiveProgress& receives, const ionic_cqe& cqe, uint32_t control, Output& out) {
    QueuePairState& qp = pair_of(receives);
    const bool error = control & IONIC_CQE_ERROR;
    const bool marker = is_marker(qp, cqe, control);
    if (ReceiveRecord* record = marker ? nullptr : named_receive(receives, cqe)) {
        const uint32_t status = error ? be32toh(cqe.status_or_length) : uint32_t{IONIC_STATUS_OK};
        set_failure(emit(out, record->wr_id, IBV_WC_RECV, 0, receives.source.qp_num, cqe.recv.index_time), status);
        set_lap(*record, 0);
    } else if (error && !marker && !receives.source.flushing) {
        stop_if_running(qp);
    }
    if (error) qp.verbs->srq ? fail(qp) : flush(receives.source);
}

// Consumes the CQE at which drain() stopped. One that makes no sense changes nothing.
void take_unusual(CompletionQueue& cq, CompletionRing& ring, Output& out) {
    const uint32_t position = ring.consumed.peek();
    ionic_cqe& cqe = cqe_at(ring, position);
    const uint32_t control = control_of(cqe);
    after_color();
    const uint32_t qp_num = field_get(IONIC_CQE_QID, control);
    if (field_get(IONIC_CQE_TYPE, control) == IONIC_CQE_RECV) {
        if (auto* receives = find<ReceiveProgress>(cq.receivers, qp_num)) take_unusual(*receives, cqe, control, out);
    } else if (field_get(IONIC_CQE_TYPE, control) == IONIC_CQE_ADMIN) {
        // This project's driver ends each ring with one, so that a program that only polls learns of a lost device.
        if (is_disowned(cq.verbs->context)) fail_every_source(cq);
    } else if (auto* sends = find<SendProgress>(cq.senders, qp_num)) {
        absorb(*sends, cqe, control);
    }
    consume_to(cq, ring, position + 1);
}

void open_mail(CompletionQueue& cq) {
    if (!cq.mailbox.load(std::memory_order_relaxed)) return;
    cq.troubled.store(true);
    for (Source* next = cq.mailbox.exchange(nullptr); next;) {
        Source& source = *std::exchange(next, links_of(*next).next_mail);
        source.mailed.exchange(false);  // also acquires the posts of those who found it set
        if (source.flushing) {
            flush(source);
        } else if (source.failed && !doomed(cq).has(source)) {
            // By then every CQE that is in the ring now has been read, however busy other QPs keep it.
            const CompletionRing& ring = cq.rings[pair_of(source).pipeline];
            links_of(source).deadline = ring.consumed.peek() + ring.mask;
            doomed(cq).add(source);
        }
    }
}

// Gives whether any flush was due.
bool flush_doomed(CompletionQueue& cq) {
    bool any = false;
    for (; cq.doomed.first; any = true) {
        Source& source = *cq.doomed.first;
        const CompletionRing& ring = cq.rings[pair_of(source).pipeline];
        if (has_unread(ring) && static_cast<int32_t>(ring.consumed.peek() - links_of(source).deadline) < 0) break;
        doomed(cq).remove(source);
        flush(source);
    }
    return any;
}

void report_backlog(CompletionQueue& cq, Output& out) {
    while (cq.backlog.first && !out.full()) {
        Source& source = *cq.backlog.first;
        backlog(cq).remove(source);
        QueuePairState& qp = pair_of(source);
        if (source.receives ? report(qp.receives, out) : report(qp.sends, out)) add_to_backlog(source);
    }
}

// Gives whether it stopped at an unusual CQE, which may have added to the backlog.
bool read_rings(CompletionQueue& cq, Output& out) {
    CompletionRing* first = cq.current.peek();
    for (CompletionRing* ring : {first, first->other}) {
        if (out.full() || drain(cq, *ring, out)) continue;
        take_unusual(cq, *ring, out);
        return true;
    }
    return false;
}

void clear_failure(Source& source) {
    QueuePairState& qp = pair_of(source);
    source.flushing = false;
    source.failed = false;
    (source.receives ? qp.rq.ring : qp.sq.ring).watched.store(!have_thread_barrier());
}

}  // namespace

void fail(QueuePairState& qp) { fail_queues(qp, true); }

void after_watched_post(Source& source) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (source.failed) mail(source);
}

bool is_marker(const QueuePairState& qp, const ionic_cqe& cqe, uint32_t control) {
    if (!(control & IONIC_CQE_ERROR) || be32toh(cqe.status_or_length) != IONIC_STATUS_FLUSHED) return false;
    // With an SRQ, such a CQE returns the one receive that it names.
    const uint32_t type = field_get(IONIC_CQE_TYPE, control);
    return type == IONIC_CQE_NPG || (type == IONIC_CQE_RECV && !qp.verbs->srq);
}

void absorb(SendProgress& sends, const ionic_cqe& cqe, uint32_t control) {
    const uint32_t type = field_get(IONIC_CQE_TYPE, control);
    if (sends.source.flushing || (type != IONIC_CQE_MSN && type != IONIC_CQE_NPG)) return;
    QueuePairState& qp = pair_of(sends);
    const auto failure = control & IONIC_CQE_ERROR ? std::optional(be32toh(cqe.status_or_length)) : std::nullopt;
    sends.plain = 0;
    const bool marker = is_marker(qp, cqe, control);
    const bool named =
        !marker && (type == IONIC_CQE_MSN ? absorb_msn(sends, cqe, failure) : absorb_npg(sends, cqe, failure));
    if (failure && !named && !marker) stop_if_running(qp);

    uint8_t obstacle = 0;
    for (; sends.ready < sends.marked; ++sends.ready) {
        obstacle = record_at(sends, sends.ready).flags & (SendRecord::done | SendRecord::failed);
        if (obstacle != SendRecord::done) break;
    }
    if (obstacle & SendRecord::failed || (failure && !named)) return flush(sends.source);
    if (sends.ready) add_to_backlog(sends.source);
    // Earlier requests are unfinished. A device that is still at work will report them; one that has stopped may not.
    if (failure && device_state(qp.verbs) == IBV_QPS_ERR) fail(qp);
}

void resume(SendProgress& sends) {
    CompletionQueue& cq = cq_of(sends.source);
    open_mail(cq);
    doomed(cq).remove(sends.source);
    flush_outstanding(sends);
    add_to_backlog(sends.source);
    clear_failure(sends.source);
}

void withdraw(Source& source) {
    CompletionQueue& cq = cq_of(source);
    clear_failure(source);
    open_mail(cq);
    doomed(cq).remove(source);
    backlog(cq).remove(source);
    cq.troubled.store(cq.backlog.first || cq.doomed.first);
}

ibv_wc* poll_troubled(CompletionQueue& cq, ibv_wc* next, ibv_wc* end, uint64_t* ticks) {
    Output out{next, end, ticks};
    cq.troubled.store(true);
    // They take turns, so that reposting to a failed QP for ever cannot starve the others.
    const bool backlog_first = cq.backlog_first = !cq.backlog_first;
    for (bool more = true; more && !out.full();) {
        open_mail(cq);
        if (backlog_first) report_backlog(cq, out);
        more = read_rings(cq, out);
        more |= flush_doomed(cq);
        report_backlog(cq, out);
    }
    cq.troubled.store(cq.backlog.first || cq.doomed.first);
    return out.next;
}

}  // namespace ionic::detail
