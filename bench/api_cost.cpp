// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Measures the C++ API natively, as cost.cpp does verbs: posting and polling are timed, the device is not.
// usage: ionic-api-cost write|write-unlocked|list|fill|memset    (prints ns per request, or for the whole 1 GiB)
#include <chrono>
#include <ionic/ionic.hpp>
#include <iostream>
#include <optional>

#include "null_kernel.hpp"

namespace {

using namespace ionic;

constexpr unsigned round_size = 256, list_size = 64;
constexpr uint64_t gib = uint64_t{1} << 30;

template <class Work>
[[gnu::noinline]] double nanoseconds(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

template <class Round>
double median_of(size_t rounds, Round round) {
    std::vector<double> times(rounds);
    std::ranges::generate(times, round);
    std::ranges::sort(times);
    return times[rounds / 2];
}

template <Locking locking>
struct Bench {
    Bench() {
        for (const auto state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
            ibv_qp_attr attributes{.qp_state = state};
            detail::succeed(ibv_modify_qp(qp.verbs(), &attributes, IBV_QP_STATE), "modifying a QP");
        }
    }

    // Plays the device for all that has been posted, and returns the number of CQEs.
    unsigned answer() {
        null_kernel::QueuePair& device = kernel.queue_pairs.at(qp.number());
        unsigned cqes = 0;
        for (auto& sq = device.sq; (sq.count & sq.mask) != uint16_t(kernel.doorbells[null_kernel::sq_qtype]);) {
            const ionic_wqe_header& header = sq.at(sq.count).header;
            const unsigned flags = be16toh(header.flags);
            detail::insist(le64toh(header.index) == (sq.count & sq.mask) && header.opcode == IONIC_V2_WRITE &&
                               bool(flags & IONIC_WQE_COLOR) == sq.color(sq.count),
                           "the device", "a wrong WQE");
            ++sq.count;
            if (flags & IONIC_WQE_SIGNALED) complete_messages(device, sq.count), ++cqes;
        }
        return cqes;
    }

    template <class Take>
    double time_polling(Take take) {
        return nanoseconds([&, wanted = answer()] {
            ibv_wc room[16];
            for (unsigned got = 0; got < wanted;)
                for (const ibv_wc& completion : cq.poll(room)) take(completion), ++got;
        });
    }

    double write_round() {
        const double posting = nanoseconds([&] {
            for (unsigned i = 0; i < round_size; ++i) qp.write(sources[i], targets[i], {.id = i}).check();
        });
        return (posting + time_polling([](const ibv_wc& completion) { check(completion); })) / round_size;
    }

    double time_writes() {
        return median_of(1000, [&] { return write_round(); });
    }

    double time_lists() {
        CommandList list(domain, qp);
        for (unsigned i = 0; i < list_size; ++i) list.emit_copy(targets[i], sources[i]);
        return median_of(1000, [&] {
            std::optional<Submission> runs[round_size / list_size];
            auto* oldest = runs;
            const double posting = nanoseconds([&] {
                for (auto& run : runs) run.emplace(list);
            });
            return (posting + time_polling([&](const ibv_wc& completion) { (*oldest++)->take(completion); })) /
                   round_size;
        });
    }

    // From nothing: with the pattern buffer and the recording.
    double time_fill() {
        return median_of(21, [&] {
            CommandList list(domain, qp);
            std::optional<Submission> run;
            double spent = nanoseconds([&] {
                list.emit_fill(Remote<>{gib, gib, 1, remote_access}, 0x01020304, gib);
                run.emplace(list);
            });
            while (!run->done()) spent += time_polling([&](const ibv_wc& completion) { run->take(completion); });
            return spent;
        });
    }

    null_kernel::Kernel& kernel = null_kernel::boot();
    Domain domain{"ionic_null"};
    CompletionQueue<locking> cq{domain, 4 * round_size};
    QueuePair<locking, Place::host> qp{domain, cq, {.sends = round_size}};
    // Read from memory for each request, as the verbs benchmark reads its own.
    std::vector<Local<uint64_t>> sources{round_size, {0x1000, 1, 0x1234, local_access}};
    std::vector<Remote<uint64_t>> targets{round_size, {0x2000, 1, 0x5678, remote_access}};
};

double time_memset() {
    std::vector<char> memory(gib);
    return median_of(3, [&] {
        return nanoseconds([&] {
            std::memset(memory.data(), 1, memory.size());
            asm volatile("" : : "r"(memory.data()) : "memory");
        });
    });
}

double measure(const std::string& what) {
    if (what == "write") return Bench<Locking::shared>().time_writes();
    if (what == "write-unlocked") return Bench<Locking::none>().time_writes();
    if (what == "list") return Bench<Locking::shared>().time_lists();
    if (what == "fill") return Bench<Locking::shared>().time_fill();
    if (what == "memset") return time_memset();
    throw std::runtime_error("usage: ionic-api-cost write|write-unlocked|list|fill|memset");
}

}  // namespace

int main(int argc, char** argv) try {
    std::cout << measure(argc == 2 ? argv[1] : "") << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
