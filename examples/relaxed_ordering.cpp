// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Shows what IBV_ACCESS_RELAXED_ORDERING breaks, and two ways of announcing data that stay safe.
// Run it on the model with `--set reorder=0.5`.
// usage: relaxed-ordering [ROUNDS]
#include <algorithm>
#include <atomic>
#include <cstdio>

#include "verbs.hpp"

namespace {

constexpr size_t size = 512;

// How the receiver learns that a message is there.
enum class Signal { last_byte, immediate, strict_flag };

struct Side {
    Side(const char* device, unsigned ordering)
        : context(verbs::open_device(device)),
          pd(verbs::own(ibv_alloc_pd(context.get()), "ibv_alloc_pd")),
          data(pd.get(), size, verbs::full_access | ordering),
          flag(pd.get(), 1),
          cq(verbs::own(ibv_create_cq(context.get(), 8, nullptr, nullptr, 0), "ibv_create_cq")) {
        ibv_qp_init_attr attr{.send_cq = cq.get(), .recv_cq = cq.get(), .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
        qp = verbs::own(ibv_create_qp(pd.get(), &attr), "ibv_create_qp");
    }

    verbs::Owner<ibv_context> context;
    verbs::Owner<ibv_pd> pd;
    verbs::Region data, flag;
    verbs::Owner<ibv_cq> cq;
    verbs::Owner<ibv_qp> qp;
};

void write(const Side& near, ibv_wr_opcode opcode, const verbs::Region& target, unsigned flags) {
    ibv_sge sge = near.data.sge(0, target.size());
    verbs::post_send(near.qp.get(), {.sg_list = &sge,
                                     .num_sge = 1,
                                     .opcode = opcode,
                                     .send_flags = flags,
                                     .wr = {.rdma = {target.address(), target.mr->rkey}}});
}

// Returns in how many rounds the receiver saw old bytes after the signal.
unsigned stale_rounds(unsigned ordering, Signal signal, unsigned rounds) {
    const Side near("ionic_0", 0), far("ionic_1", ordering);
    const verbs::Tuning two_packets{.mtu = IBV_MTU_256};
    verbs::connect(near.qp.get(), verbs::address_of(far.qp.get()), two_packets);
    verbs::connect(far.qp.get(), verbs::address_of(near.qp.get()), two_packets);

    unsigned stale = 0;
    for (unsigned round = 1; round <= rounds; ++round) {
        const auto value = uint8_t(round);
        std::ranges::fill(near.data, value);
        if (signal == Signal::immediate) {
            verbs::post_receive(far.qp.get(), far.flag.sge(0, 1));
            write(near, IBV_WR_RDMA_WRITE_WITH_IMM, far.data, IBV_SEND_SIGNALED);
            verbs::next_success(far.cq.get());
        } else {
            const bool flagged = signal == Signal::strict_flag;
            write(near, IBV_WR_RDMA_WRITE, far.data, flagged ? 0 : IBV_SEND_SIGNALED);
            if (flagged) write(near, IBV_WR_RDMA_WRITE, far.flag, IBV_SEND_SIGNALED);
            const std::atomic_ref watched(flagged ? far.flag.back() : far.data.back());
            while (watched.load(std::memory_order_acquire) != value) continue;
        }
        stale += !std::ranges::equal(near.data, far.data);
        verbs::next_success(near.cq.get());
    }
    return stale;
}

}  // namespace

int main(int argc, char** argv) try {
    const unsigned rounds = argc > 1 ? std::stoul(argv[1]) : 1000;
    const auto show = [rounds](const char* name, unsigned ordering, Signal signal) {
        std::printf("%-50s stale in %u of %u rounds\n", name, stale_rounds(ordering, signal, rounds), rounds);
    };
    show("strict region, polling its last byte:", 0, Signal::last_byte);
    show("relaxed region, polling its last byte:", IBV_ACCESS_RELAXED_ORDERING, Signal::last_byte);
    show("relaxed region, write with immediate:", IBV_ACCESS_RELAXED_ORDERING, Signal::immediate);
    show("relaxed region, then a flag in a strict region:", IBV_ACCESS_RELAXED_ORDERING, Signal::strict_flag);
} catch (const std::exception& error) {
    std::fprintf(stderr, "relaxed-ordering: %s\n", error.what());
    return 1;
}
