// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Measures one workload on one ionic provider, natively, through libibverbs and the null kernel.
// usage: ionic-cost PROVIDER time|counts|doorbells|memory [KEY=VALUE...]
#include <malloc.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include "partner.hpp"

using namespace bench;

namespace {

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

// Instructions, locked instructions and fences for each request, this program's loops included.
void print_counts([[maybe_unused]] Bench& bench, [[maybe_unused]] const Workload& w) {
#ifdef __x86_64__
    Partner partner;
    time_round(bench, w, partner);
    double instructions = 0, atomics = 0, fences = 0;
    const auto count = [&](const std::function<void()>& work) {
        const Trace traced = trace(work);
        const double requests = w.round * w.rounds;
        instructions += double(traced.instructions) / requests;
        atomics += double(traced.atomics) / requests;
        fences += double(traced.fences) / requests;
    };
    for (unsigned round = 0; round < w.rounds; ++round) {
        count([&] { bench.post(); });
        bench.answer();
        count([&] { bench.poll_round(); });
    }
    std::cout << instructions << ' ' << atomics << ' ' << fences << '\n';
#else
    require(false, "counting needs x86-64");
#endif
}

// Stores to the doorbell page for each request. Only those trap, so this can run for many laps of the CQ.
void print_doorbells([[maybe_unused]] Bench& bench, [[maybe_unused]] const Workload& w) {
#ifdef __x86_64__
    static void* const page = const_cast<uint64_t*>(bench.doorbell_page());
    static std::atomic<unsigned> stores;
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    // The fault lets one instruction run, and the trap after that protects the page again.
    action.sa_sigaction = [](int signal, siginfo_t*, void* context) {
        constexpr greg_t trap_flag = 0x100;
        static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] ^= trap_flag;
        stores += signal == SIGSEGV;
        mprotect(page, 1, signal == SIGSEGV ? PROT_READ | PROT_WRITE : PROT_READ);
    };
    require(
        !sigaction(SIGSEGV, &action, nullptr) && !sigaction(SIGTRAP, &action, nullptr) && !mprotect(page, 1, PROT_READ),
        "watching the doorbells");
    for (unsigned round = 0; round < w.rounds; ++round) bench.run_round();
    std::cout << double(stores) / (w.round * w.rounds) << '\n';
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
    require(argc > 2, "usage: ionic-cost PROVIDER time|counts|doorbells|memory [KEY=VALUE...]");
    const std::string measure = argv[2];
    Workload workload;
    for (int i = 3; i < argc; ++i) workload.set(argv[i]);
    void* provider = dlopen(argv[1], RTLD_NOW);  // it registers first, and so wins over an installed one
    if (!provider) throw std::runtime_error(dlerror());

    Bench bench(workload, provider);
    for (unsigned i = 0; i < workload.qps; ++i) bench.add_qp();
    for (unsigned turn = 0; turn < 2 * workload.shared; ++turn) {
        bench.run_round();
        std::jthread([&] { bench.run_round(); }).join();
    }
    if (measure == "time")
        print_time(bench, workload);
    else if (measure == "counts")
        print_counts(bench, workload);
    else if (measure == "doorbells")
        print_doorbells(bench, workload);
    else if (measure == "memory")
        print_memory(bench);
    else
        require(false, "unknown measure");
} catch (const std::exception& failure) {
    std::fprintf(stderr, "ionic-cost: failed: %s\n", failure.what());
    return 1;
}
