// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Measures one workload on one ionic provider, natively, through libibverbs and the null kernel.
// usage: ionic-cost PROVIDER time|counts|memory [KEY=VALUE...]
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include "null_kernel.hpp"

namespace {

using namespace null_kernel;

void require(bool holds, const char* what) {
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
            {"td", &td},        {"stamps", &stamps},       {"arm", &arm}, {"batch", &batch}, {"signal", &signal},
            {"sges", &sges},    {"inline", &inline_bytes}, {"qps", &qps}, {"poll", &poll},   {"round", &round},
            {"rounds", &rounds}};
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
            .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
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
        require(!extended_ || (opcode == IBV_WR_RDMA_WRITE && !w_.inline_bytes), "api=ex posts only plain writes");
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
            ibv_wr_rdma_write(ex, key, wr->wr.rdma.remote_addr);
            if (wr->num_sge == 1)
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

double nanoseconds(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

// A second thread. Even when it has nothing to do, it stops glibc's locks from taking their one-thread shortcut.
class Partner {
public:
    ~Partner() { signal(quit); }

    // Left alone, the scheduler may run the two in turn on one CPU.
    void take_separate_cpus() {
        cpu_set_t allowed;
        require(!sched_getaffinity(0, sizeof allowed, &allowed) && CPU_COUNT(&allowed) > 1,
                "two threads need two CPUs");
        int cpu = 0;
        for (const pthread_t thread : {pthread_self(), thread_.native_handle()}) {
            while (!CPU_ISSET(cpu, &allowed)) ++cpu;
            cpu_set_t one{};
            CPU_SET(cpu, &one);
            require(!pthread_setaffinity_np(thread, sizeof one, &one), "pinning a thread");
            ++cpu;
        }
    }

    // Starts both at the same moment, and gives the sum of their times.
    double together(const std::function<void()>& mine, const std::function<void()>& theirs) {
        work_ = &theirs;
        signal(asked);
        spin_until(awake);
        state_ = running;
        const double spent = nanoseconds(mine);
        spin_until(resting);
        return spent + spent_;
    }

private:
    enum State { resting, asked, awake, running, quit };

    void signal(State state) {
        state_ = state;
        state_.notify_one();
    }

    void spin_until(State state) const {
        while (state_ != state) {
        }
    }

    void serve() {
        while (state_.wait(resting), state_ != quit) {
            state_ = awake;
            spin_until(running);
            spent_ = nanoseconds(*work_);
            state_ = resting;
        }
    }

    std::atomic<State> state_ = resting;
    const std::function<void()>* work_ = nullptr;
    double spent_ = 0;
    std::jthread thread_{[this] { serve(); }};
};

// Gives the nanoseconds for one round.
double time_round(Bench& bench, const Workload& w, Partner& partner) {
    const auto post = [&] { bench.post(); };
    const auto poll = [&] { bench.poll_round(); };
    if (w.op == "idle") return nanoseconds([&] { require(!bench.poll(1), "an idle CQ is empty"); });
    if (w.threads == "split") return bench.answer(), partner.together(post, poll);
    if (w.threads == "own") {
        const double posting = partner.together([&] { bench.post(0); }, [&] { bench.post(1); });
        bench.answer(0);
        bench.answer(1);
        std::atomic<unsigned> got = 0;
        const auto share = [&] { got += bench.poll(bench.per_round()); };
        const double polling = partner.together(share, share);
        require(got + bench.poll(2 * bench.per_round() - got) == 2 * bench.per_round(), "the number of completions");
        return (posting + polling) / 2;
    }
    const double posting = nanoseconds(post);
    w.op == "flush" ? bench.fail() : bench.answer();
    const double polling = nanoseconds(poll);
    if (w.op == "flush") bench.recover();
    return posting + polling;
}

void print_time(Bench& bench, const Workload& w) {
    Partner partner;
    if (!w.threads.empty()) partner.take_separate_cpus();
    if (w.threads == "split") bench.post();
    std::vector<double> times(w.rounds);
    for (double& time : times) time = time_round(bench, w, partner) / w.round;
    std::ranges::sort(times);
    std::cout << times.at(times.size() / 2) << '\n';
}

// Instructions, locked instructions, fences and doorbells for each request, this program's loops included.
void print_counts([[maybe_unused]] Bench& bench, [[maybe_unused]] const Workload& w) {
#ifdef __x86_64__
    Partner partner;
    time_round(bench, w, partner);
    double instructions = 0, atomics = 0, fences = 0, doorbells = 0;
    const auto count = [&](const std::function<void()>& work) {
        const Trace traced = trace(work);
        const double requests = w.round * w.rounds;
        instructions += double(traced.instructions) / requests;
        atomics += double(traced.atomics) / requests;
        fences += double(traced.fences) / requests;
        doorbells += double(traced.doorbells.size()) / requests;
    };
    for (unsigned round = 0; round < w.rounds; ++round) {
        count([&] { bench.post(); });
        bench.answer();
        count([&] { bench.poll_round(); });
    }
    std::cout << instructions << ' ' << atomics << ' ' << fences << ' ' << doorbells << '\n';
#else
    require(false, "counting needs x86-64");
#endif
}

// Heap bytes for each QP. Rings are mapped, and so not counted.
void print_memory(Bench& bench) {
    constexpr unsigned qps = 256;
    const auto growth = [](const std::function<void(unsigned)>& step) {
        const auto in_use = [] { return double(mallinfo2().uordblks + mallinfo2().hblkhd); };
        const double before = in_use();
        for (unsigned i = 0; i < qps; ++i) step(i);
        return (in_use() - before) / qps;
    };
    decltype(Kernel::queue_pairs) like_the_kernels;
    std::cout << growth([&](unsigned) { bench.add_qp(); }) - growth([&](unsigned i) { like_the_kernels[i]; }) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
    require(argc > 2, "usage: ionic-cost PROVIDER time|counts|memory [KEY=VALUE...]");
    const std::string measure = argv[2];
    Workload workload;
    for (int i = 3; i < argc; ++i) workload.set(argv[i]);
    void* provider = dlopen(argv[1], RTLD_NOW);  // it registers first, and so wins over an installed one
    if (!provider) throw std::runtime_error(dlerror());

    Bench bench(workload, provider);
    for (unsigned i = 0; i < workload.qps; ++i) bench.add_qp();
    if (measure == "time")
        print_time(bench, workload);
    else if (measure == "counts")
        print_counts(bench, workload);
    else if (measure == "memory")
        print_memory(bench);
    else
        require(false, "unknown measure");
} catch (const std::exception& failure) {
    std::fprintf(stderr, "ionic-cost: failed: %s\n", failure.what());
    return 1;
}
