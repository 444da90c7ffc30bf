// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Chooses where queues live with the direct verbs, and moves checked data between two NICs with each choice.
// usage: placement [DEVICE DEVICE]
#include <infiniband/ionic_dv.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "verbs.hpp"

namespace {

constexpr size_t size = 1 << 20;

struct Placement {
    const char* name;
    bool cmb, express;
};

// A PD's settings apply to the CQs and QPs that are then made with it.
struct Side {
    Side(ibv_context* context, const Placement& placement, unsigned pipeline)
        : pd(verbs::own(ibv_alloc_pd(context), "ibv_alloc_pd")), memory(pd.get(), 3 * size) {
        const bool require = true;  // fail rather than fall back to host memory
        verbs::check(ionic_dv_pd_set_udma_mask(pd.get(), 1 << pipeline), "ionic_dv_pd_set_udma_mask");
        verbs::check(ionic_dv_pd_set_sqcmb(pd.get(), placement.cmb, placement.express, require),
                     "ionic_dv_pd_set_sqcmb");
        verbs::check(ionic_dv_pd_set_rqcmb(pd.get(), placement.cmb, placement.express, require),
                     "ionic_dv_pd_set_rqcmb");
        cq = verbs::own(ibv_create_cq(context, 16, nullptr, nullptr, 0), "ibv_create_cq");
        ibv_qp_init_attr attr{.send_cq = cq.get(), .recv_cq = cq.get(), .cap = {8, 8, 1, 1}, .qp_type = IBV_QPT_RC};
        qp = verbs::own(ibv_create_qp(pd.get(), &attr), "ibv_create_qp");
    }

    verbs::Owner<ibv_pd> pd;
    verbs::Region memory;
    verbs::Owner<ibv_cq> cq;
    verbs::Owner<ibv_qp> qp;
};

// Each side has three parts of memory: one for each operation.
void transfer(Side& near, Side& far) {
    verbs::connect(near.qp.get(), verbs::address_of(far.qp.get()));
    verbs::connect(far.qp.get(), verbs::address_of(near.qp.get()));
    std::minstd_rand random(std::random_device{}());
    std::generate_n(near.memory.begin(), 2 * size, std::ref(random));
    std::generate_n(far.memory.begin() + 2 * size, size, std::ref(random));
    verbs::post_receive(far.qp.get(), far.memory.sge(0, size));

    size_t offset = 0;
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
        ibv_sge sge = near.memory.sge(offset, size);
        verbs::post_send(near.qp.get(), {.sg_list = &sge,
                                         .num_sge = 1,
                                         .opcode = opcode,
                                         .send_flags = IBV_SEND_SIGNALED,
                                         .wr = {.rdma = {far.memory.address(offset), far.memory.mr->rkey}}});
        verbs::next_success(near.cq.get());
        offset += size;
    }
    verbs::next_success(far.cq.get());
    if (!std::ranges::equal(near.memory, far.memory)) throw std::runtime_error("the data differs");
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 1 && argc != 3) throw std::runtime_error("give two device names, or none");
    const auto first = verbs::open_device(argc > 1 ? argv[1] : "ionic_0");
    const auto second = verbs::open_device(argc > 1 ? argv[2] : "ionic_1");
    const unsigned pipelines = ionic_dv_ctx_get_udma_count(first.get());
    if (pipelines == 0) throw std::runtime_error("the first device is not an ionic NIC");
    for (ibv_context* context : {first.get(), second.get()})
        std::printf("%s: %u UDMA pipelines (mask %#x)\n", ibv_get_device_name(context->device),
                    ionic_dv_ctx_get_udma_count(context), ionic_dv_ctx_get_udma_mask(context));

    std::printf("\nSend, write and read, 1 MiB of random bytes each:\n");
    for (const Placement& placement :
         {Placement{"host memory", false, false}, {"CMB", true, false}, {"CMB, express doorbells", true, true}}) {
        for (unsigned pipeline = 0; pipeline < pipelines; ++pipeline) {
            Side near(first.get(), placement, pipeline), far(second.get(), placement, pipeline);
            transfer(near, far);
            std::printf("  queues in %-23s pipeline %u   data matches\n", placement.name, pipeline);
        }
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "placement: %s\n", error.what());
    return 1;
}
