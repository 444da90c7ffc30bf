// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// ibv_wr_*() and ibv_bind_mw(), as fronts on the data path.
#include <mutex>

#include "qp.hpp"

using namespace ionic;
using namespace ionic::detail;

namespace {

template <ibv_wr_opcode opcode, ibv_qp_type type = IBV_QPT_RC, class Describe>
IONIC_INLINE void add(ibv_qp_ex* verbs, Describe describe) {
    Qp& qp = Qp::of(verbs);
    qp.batch.add<opcode, type>(qp.state.sq, verbs->wr_flags, verbs->wr_id, [&](Request& request) {
        describe(request);
        return true;
    });
}

template <ibv_wr_opcode opcode>
void add_rdma(ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {
    add<opcode>(qp, [&](Request& request) { request.set_remote(address, rkey); });
}

void add_write_immediate(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, __be32 immediate) {
    add<IBV_WR_RDMA_WRITE_WITH_IMM>(qp, [&](Request& request) {
        request.set_remote(address, rkey);
        request.set_immediate(immediate);
    });
}

template <ibv_qp_type type>
void add_send(ibv_qp_ex* qp) {
    add<IBV_WR_SEND, type>(qp, [](Request&) {});
}

template <ibv_qp_type type>
void add_send_immediate(ibv_qp_ex* qp, __be32 immediate) {
    add<IBV_WR_SEND_WITH_IMM, type>(qp, [&](Request& request) { request.set_immediate(immediate); });
}

template <ibv_wr_opcode opcode>
void add_invalidation(ibv_qp_ex* qp, uint32_t rkey) {
    add<opcode>(qp, [&](Request& request) { request.set_key(rkey); });
}

template <ibv_wr_opcode opcode>
IONIC_INLINE void add_atomic(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t operand) {
    add<opcode>(qp, [&](Request& request) {
        request.set_remote(address, rkey);
        request.set_operands(operand, compare);
    });
}

void add_fetch_add(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t addend) {
    add_atomic<IBV_WR_ATOMIC_FETCH_AND_ADD>(qp, rkey, address, 0, addend);
}

void add_bind(Qp& qp, ibv_mw_type type, const ibv_mw* window, uint32_t key, const ibv_mw_bind& bind) {
    qp.batch.add<IBV_WR_BIND_MW, IBV_QPT_RC>(qp.state.sq, bind.send_flags, bind.wr_id, [&](Request& request) {
        return request.finish_bind(type, window, key, bind.bind_info);
    });
}

void add_type2_bind(ibv_qp_ex* qp, ibv_mw* window, uint32_t key, const ibv_mw_bind_info* range) {
    add_bind(Qp::of(qp), IBV_MW_TYPE_2, window, key, {qp->wr_id, qp->wr_flags, *range});
}

IONIC_INLINE void set_sge_list(ibv_qp_ex* verbs, size_t count, const ibv_sge* sges) {
    Qp& qp = Qp::of(verbs);
    qp.batch.set_sges(qp.state.sq, sges, count);
}

void set_sge(ibv_qp_ex* qp, uint32_t lkey, uint64_t address, uint32_t length) {
    const ibv_sge sge{address, length, lkey};
    set_sge_list(qp, 1, &sge);
}

IONIC_INLINE void set_inline_list(ibv_qp_ex* verbs, size_t count, const ibv_data_buf* buffers) {
    Qp& qp = Qp::of(verbs);
    qp.batch.set_inline(qp.state.sq, buffers, count);
}

void set_inline(ibv_qp_ex* qp, void* address, size_t length) {
    const ibv_data_buf buffer{address, length};
    set_inline_list(qp, 1, &buffer);
}

void set_destination(ibv_qp_ex* qp, ibv_ah* ah, uint32_t qp_num, uint32_t qkey) {
    Qp::of(qp).batch.set_destination(ah, qp_num, qkey);
}

void start_batch(ibv_qp_ex* verbs) {
    Qp& qp = Qp::of(verbs);
    qp.state.sq.ring.lock.lock();
    qp.batch.start(qp.state.sq);
}

int complete_batch(ibv_qp_ex* verbs) {
    Qp& qp = Qp::of(verbs);
    const std::lock_guard guard(qp.state.sq.ring.lock, std::adopt_lock);
    return qp.batch.commit(qp.state.sq);
}

void abort_batch(ibv_qp_ex* verbs) {
    Qp& qp = Qp::of(verbs);
    const std::lock_guard guard(qp.state.sq.ring.lock, std::adopt_lock);
    qp.batch.discard(qp.state.sq);
}

}  // namespace

int ionic_bind_mw(ibv_qp* verbs, ibv_mw* window, ibv_mw_bind* bind) {
    Qp& qp = Qp::of(verbs);
    // A length of 0 unbinds, and keeps the key.
    const uint32_t key = bind->bind_info.length ? ibv_inc_rkey(window->rkey) : window->rkey;
    start_batch(&qp.core.ex);
    add_bind(qp, IBV_MW_TYPE_1, window, key, *bind);
    const int error = complete_batch(&qp.core.ex);
    if (!error) window->rkey = key;
    return error;
}

uint64_t ionic::batch_operations(ibv_qp_type type) {
    constexpr uint64_t sends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
    if (type == IBV_QPT_UD) return sends;
    return sends | IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
           IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
           IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW;
}

// On a UD QP the builders that only RC has fail the batch.
void ionic::set_batch_calls(ibv_qp_ex& qp) {
    const bool datagrams = qp.qp_base.qp_type == IBV_QPT_UD;
    qp.wr_start = start_batch;
    qp.wr_complete = complete_batch;
    qp.wr_abort = abort_batch;
    qp.wr_send = datagrams ? add_send<IBV_QPT_UD> : add_send<IBV_QPT_RC>;
    qp.wr_send_imm = datagrams ? add_send_immediate<IBV_QPT_UD> : add_send_immediate<IBV_QPT_RC>;
    qp.wr_send_inv = add_invalidation<IBV_WR_SEND_WITH_INV>;
    qp.wr_local_inv = add_invalidation<IBV_WR_LOCAL_INV>;
    qp.wr_rdma_write = add_rdma<IBV_WR_RDMA_WRITE>;
    qp.wr_rdma_write_imm = add_write_immediate;
    qp.wr_rdma_read = add_rdma<IBV_WR_RDMA_READ>;
    qp.wr_atomic_cmp_swp = add_atomic<IBV_WR_ATOMIC_CMP_AND_SWP>;
    qp.wr_atomic_fetch_add = add_fetch_add;
    qp.wr_bind_mw = add_type2_bind;
    qp.wr_set_sge = set_sge;
    qp.wr_set_sge_list = set_sge_list;
    qp.wr_set_inline_data = set_inline;
    qp.wr_set_inline_data_list = set_inline_list;
    qp.wr_set_ud_addr = set_destination;
}
