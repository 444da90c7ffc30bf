// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A mix of requests, and the queues on which it is posted, answered and polled.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "null_kernel.hpp"

namespace bench {

using namespace null_kernel;

inline void require(bool holds, const char* what) {
    if (!holds) throw std::runtime_error(what);
}

struct Workload {
    std::string op = "write";    // write, write_imm, read, fadd, send, datagram, recv, srq, idle, flush
    std::string api = "post";    // post: ibv_post_*() and ibv_poll_cq(); ex: ibv_wr_*() and ibv_start_poll()
    std::string place = "host";  // host, cmb, express
    std::string threads;         // own: two, each with a QP, on one CQ; split: one posts while the other polls
    unsigned td = 0;             // 1: the queues are in a thread domain
    unsigned stamps = 0;         // 1: read each completion's timestamp
    unsigned arm = 0;            // 1: arm the CQ after each post
    unsigned shared = 0;         // 1: threads have taken turns on the queues, until the locks became ordinary ones
    unsigned batch = 1;          // requests for each doorbell
    unsigned signal = 1;         // every Nth send is signalled
    unsigned sges = 1;
    unsigned inline_bytes = 0;
    unsigned qps = 1;
    unsigned poll = 16;    // completions asked for at a time
    unsigned round = 256;  // requests that are posted before the device answers
    unsigned rounds = 300;

    void set(const std::string& setting) {
        const std::map<std::string, std::string*> words{
            {"op", &op}, {"api", &api}, {"place", &place}, {"threads", &threads}};
        const std::map<std::string, unsigned*> numbers{
            {"td", &td},         {"stamps", &stamps},       {"arm", &arm}, {"batch", &batch}, {"signal", &signal},
            {"sges", &sges},     {"inline", &inline_bytes}, {"qps", &qps}, {"poll", &poll},   {"round", &round},
            {"rounds", &rounds}, {"shared", &shared}};
        const size_t equals = setting.find('=');
        const std::string key = setting.substr(0, equals), value = setting.substr(equals + 1);
        require(words.contains(key) || numbers.contains(key), "unknown key");
        if (words.contains(key))
            *words.at(key) = value;
        else
            *numbers.at(key) = std::stoul(value);
    }
};

class Bench {
public:
    Bench(const Workload& workload, void* provider)
        : w_(workload), receives_(w_.op == "recv" || w_.op == "srq"), extended_(w_.api == "ex") {
        require(w_.batch && w_.signal && w_.round % w_.batch == 0 && w_.batch % w_.signal == 0 && w_.poll <= max_poll &&
                    w_.inline_bytes <= sizeof payload_ && (!receives_ || w_.signal == 1),
                "the workload does not add up");
        open(provider);
        prepare_requests();
    }

    void add_qp() {
        const unsigned depth = w_.threads == "split" ? 2 * w_.round : w_.round;
        ibv_qp_init_attr_ex attr{
            .send_cq = cq_,
            .recv_cq = cq_,
            .srq = srq_,
            .cap = {depth, depth, w_.sges, w_.sges, w_.inline_bytes},
            .qp_type = w_.op == "datagram" ? IBV_QPT_UD : IBV_QPT_RC,
            .comp_mask = IBV_QP_INIT_ATTR_PD | (extended_ ? unsigned{IBV_QP_INIT_ATTR_SEND_OPS_FLAGS} : 0U),
            .pd = pd_,
            .send_ops_flags = uint64_t{1} << sends_[0].opcode};
        ibv_qp* qp = ibv_create_qp_ex(pd_->context, &attr);
        require(qp, "creating a QP");
        qps_.push_back({qp, extended_ ? ibv_qp_to_qp_ex(qp) : nullptr, &kernel_.queue_pairs.at(qp->qp_num)});
        connect(qps_.back());
    }

    // Posts a round, to the QPs in turn or to one of them.
    void post(int only = -1) {
        int error = 0;
        size_t next = only < 0 ? posting_turn_ : only;
        const size_t count = qps_.size();
        for (unsigned first = 0; first < w_.round; first += w_.batch) {
            error |= post_list(qps_[next], first);
            if (w_.arm) error |= ibv_req_notify_cq(cq_, 0);
            if (only < 0 && ++next == count) next = 0;
        }
        if (only < 0) posting_turn_ = next;
        require(!error, "posting");
    }

    // Plays the device for one round.
    void answer(int only = -1) {
        for (unsigned i = 1; i <= w_.round; ++i) {
            QueuePair& qp = *qps_[only < 0 ? device_turn_ : only].device;
            Ring& ring = srq_ ? kernel_.srqs.at(srq_->handle) : receives_ ? qp.rq : qp.sq;
            const uint32_t index = le64toh(ring.at(ring.count).header.index);
            require(index == (ring.count++ & ring.mask), "a WQE's index");
            if (receives_)
                complete_receive(qp, index);
            else if (w_.op == "datagram")
                complete_slot(qp, index);
            else if (i % w_.signal == 0)
                complete_messages(qp, ring.count);
            if (i % w_.batch == 0) ++device_turn_ %= qps_.size();
        }
    }

    void fail() const {
        complete_messages(*qps_[0].device, 1, IONIC_STATUS_RETRIES_EXCEEDED);
        complete_slot(*qps_[0].device, 0, IONIC_STATUS_FLUSHED);
    }

    void recover() const {
        move(qps_[0], IBV_QPS_RESET);
        connect(qps_[0]);
    }

    // Gives the number of completions, which is checked elsewhere.
    unsigned poll(unsigned wanted) {
        unsigned got = 0;
        for (unsigned empty = 0; got < wanted && empty < w_.round;) {
            const unsigned count = extended_ ? poll_extended() : poll_plain();
            got += count;
            empty += !count;
        }
        return got;
    }

    void run_round() {
        post();
        answer();
        poll_round();
    }

    [[nodiscard]] volatile uint64_t* doorbell_page() const { return kernel_.doorbells; }

    void poll_round() { require(poll(per_round()) == per_round(), "the number of completions"); }
    [[nodiscard]] unsigned per_round() const { return w_.round / w_.signal; }

private:
    static constexpr unsigned max_poll = 256, key = 0x1234;

    struct Qp {
        ibv_qp* verbs;
        ibv_qp_ex* ex;
        QueuePair* device;
    };

    static void move(const Qp& qp, ibv_qp_state state) {
        ibv_qp_attr attr{.qp_state = state};
        require(!ibv_modify_qp(qp.verbs, &attr, IBV_QP_STATE), "modifying a QP");
    }

    static void connect(const Qp& qp) {
        for (const auto state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) move(qp, state);
    }

    void open(void* provider) {
        ibv_device** devices = ibv_get_device_list(nullptr);
        ibv_context* context = devices && devices[0] ? ibv_open_device(devices[0]) : nullptr;
        pd_ = context ? ibv_alloc_pd(context) : nullptr;
        require(pd_, "opening the device");
        ibv_cq_init_attr_ex attr{.cqe = 4 * w_.round,
                                 .channel = ibv_create_comp_channel(context),
                                 .wc_flags = w_.stamps ? unsigned{IBV_WC_EX_WITH_COMPLETION_TIMESTAMP} : 0U};
        if (w_.td) {
            ibv_td_init_attr td{};
            ibv_parent_domain_init_attr parent{.pd = pd_, .td = ibv_alloc_td(context, &td)};
            pd_ = attr.parent_domain = ibv_alloc_parent_domain(context, &parent);
            attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
        }
        for (const char* name : {"ionic_dv_pd_set_sqcmb", "ionic_dv_pd_set_rqcmb"}) {
            const auto set = reinterpret_cast<int (*)(ibv_pd*, bool, bool, bool)>(dlsym(provider, name));
            require(pd_ && set && !set(pd_, w_.place != "host", w_.place == "express", true), name);
        }
        cq_ex_ = ibv_create_cq_ex(context, &attr);
        cq_ = ibv_cq_ex_to_cq(cq_ex_);
        ibv_srq_init_attr shared{.attr = {w_.round, w_.sges}};
        if (w_.op == "srq") srq_ = ibv_create_srq(pd_, &shared);
        require(cq_ && (srq_ || w_.op != "srq"), "creating the CQ and SRQ");
    }

    void prepare_requests() {
        const std::map<std::string, ibv_wr_opcode> opcodes{{"write_imm", IBV_WR_RDMA_WRITE_WITH_IMM},
                                                           {"read", IBV_WR_RDMA_READ},
                                                           {"fadd", IBV_WR_ATOMIC_FETCH_AND_ADD},
                                                           {"send", IBV_WR_SEND},
                                                           {"datagram", IBV_WR_SEND}};
        const ibv_wr_opcode opcode = opcodes.contains(w_.op) ? opcodes.at(w_.op) : IBV_WR_RDMA_WRITE;
        ibv_ah_attr path{.is_global = 1, .port_num = 1};
        ibv_ah* ah = ibv_create_ah(pd_, &path);
        sges_.assign(w_.sges, {reinterpret_cast<uintptr_t>(payload_), w_.inline_bytes ? w_.inline_bytes : 8, key});
        sends_.resize(w_.round);
        recvs_.resize(w_.round);
        for (unsigned i = 0; i < w_.round; ++i) {
            const bool chained = (i + 1) % w_.batch;
            const unsigned flags =
                ((i + 1) % w_.signal ? 0 : IBV_SEND_SIGNALED) | (w_.inline_bytes ? IBV_SEND_INLINE : 0);
            recvs_[i] = {i, chained ? &recvs_[i + 1] : nullptr, sges_.data(), int(w_.sges)};
            sends_[i] = {i, chained ? &sends_[i + 1] : nullptr, sges_.data(), int(w_.sges), opcode, flags};
            sends_[i].wr.atomic = {64UL * i, key, 0, key};
            if (w_.op == "datagram") sends_[i].wr.ud = {ah, 2, key};
        }
    }

    static void add_other(ibv_qp_ex* ex, const ibv_send_wr& wr) {
        const uint64_t address = wr.wr.rdma.remote_addr;
        if (wr.opcode == IBV_WR_RDMA_READ) return ibv_wr_rdma_read(ex, key, address);
        if (wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) return ibv_wr_rdma_write_imm(ex, key, address, 0);
        if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) return ibv_wr_atomic_fetch_add(ex, key, address, 1);
        ibv_wr_send(ex);
        if (ex->qp_base.qp_type == IBV_QPT_UD) ibv_wr_set_ud_addr(ex, wr.wr.ud.ah, wr.wr.ud.remote_qpn, key);
    }

    int post_list(const Qp& qp, unsigned first) {
        ibv_recv_wr* bad_recv;
        ibv_send_wr* bad_send;
        if (srq_) return ibv_post_srq_recv(srq_, &recvs_[first], &bad_recv);
        if (receives_) return ibv_post_recv(qp.verbs, &recvs_[first], &bad_recv);
        if (!extended_) return ibv_post_send(qp.verbs, &sends_[first], &bad_send);
        ibv_qp_ex* ex = qp.ex;
        ibv_wr_start(ex);
        for (const ibv_send_wr* wr = &sends_[first]; wr; wr = wr->next) {
            ex->wr_id = wr->wr_id;
            ex->wr_flags = wr->send_flags;
            if (wr->opcode == IBV_WR_RDMA_WRITE) [[likely]]
                ibv_wr_rdma_write(ex, key, wr->wr.rdma.remote_addr);
            else
                add_other(ex, *wr);
            if (w_.inline_bytes)
                ibv_wr_set_inline_data(ex, payload_, w_.inline_bytes);
            else if (wr->num_sge == 1)
                ibv_wr_set_sge(ex, key, wr->sg_list->addr, wr->sg_list->length);
            else
                ibv_wr_set_sge_list(ex, wr->num_sge, wr->sg_list);
        }
        return ibv_wr_complete(ex);
    }

    unsigned poll_plain() {
        ibv_wc completions[max_poll];
        return std::max(ibv_poll_cq(cq_, int(w_.poll), completions), 0);
    }

    unsigned poll_extended() {
        ibv_poll_cq_attr attr{};
        if (ibv_start_poll(cq_ex_, &attr)) return 0;
        unsigned count = 0;
        do {
            if (w_.stamps) ibv_wc_read_completion_ts(cq_ex_);
        } while (++count < w_.poll && !ibv_next_poll(cq_ex_));
        ibv_end_poll(cq_ex_);
        return count;
    }

    const Workload w_;
    const bool receives_, extended_;
    Kernel& kernel_ = boot();
    ibv_pd* pd_ = nullptr;
    ibv_cq_ex* cq_ex_ = nullptr;
    ibv_cq* cq_ = nullptr;
    ibv_srq* srq_ = nullptr;
    std::vector<Qp> qps_;
    std::vector<ibv_sge> sges_;
    std::vector<ibv_send_wr> sends_;
    std::vector<ibv_recv_wr> recvs_;
    char payload_[512]{};
    alignas(64) size_t posting_turn_ = 0;
    size_t device_turn_ = 0;
};

}  // namespace bench
