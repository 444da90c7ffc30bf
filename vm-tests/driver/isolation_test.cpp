// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An unprivileged process knows every number of another's, and can still use none of its doorbells, keys,
// handles or CMB pages. It is forked, which tells it those numbers, and works in contexts of its own.
#include <atomic>
#include <set>

#include "host_support.hpp"
#include "ionic-admin.h"
#include "ionic-fields.hpp"
#include "ionic-queues.h"
#include "ionic-regs.h"

namespace tests {
namespace {

using raw::page;
constexpr size_t length = 8;

std::span<volatile uint64_t> words_of(const raw::Mapping& mapping) {
    return {reinterpret_cast<volatile uint64_t*>(mapping.data), mapping.size / sizeof(uint64_t)};
}

raw::Qp create_in_cmb(raw::Context& context, uint8_t flags = 0, uint8_t depth_log2 = 6) {
    auto request = context.qp_request(context.create(context.cq_request()), IBV_QPT_RC, depth_log2);
    request.driver.sq_cmb = IONIC_CMB_ENABLE | IONIC_CMB_REQUIRE | flags;
    const raw::Qp qp = context.create(request);
    EXPECT_EQ(qp.error, 0);
    return qp;
}

void ring(const Side& side, uint8_t ionic_dv_ctx::* type, uint64_t word) {
    ionic_dv_ctx page{};
    verbs::check(ionic_dv_get_ctx(&page, side.context.get()), "ionic_dv_get_ctx");
    std::atomic_ref(page.db_ptr[page.*type]) = word;
    EXPECT_NE(side.state(), IBV_QPS_ERR);  // the question goes to the device behind the doorbell
}

TEST(Doorbells, RingOnlyTheirOwnContextsQueues) {
    const Pair owner;
    uint64_t send = 0, receive = 0;
    ionic_dv_cq cq{};
    ASSERT_EQ(ionic_dv_qp_set_gda(owner.near.qp.get(), true, true), 0);
    scribble(owner.near.memory, 1);
    owner.request(IBV_WR_RDMA_WRITE, 0, length).post();
    owner.near.receive(page, length);
    ASSERT_EQ(ionic_dv_qp_get_send_dbell_data(owner.near.qp.get(), &send) |
                  ionic_dv_qp_get_recv_dbell_data(owner.near.qp.get(), &receive) |
                  ionic_dv_get_cq(&cq, owner.near.cq.get(), ionic_dv_qp_get_udma_idx(owner.near.qp.get())),
              0);

    without_privileges([&] {
        const Side stranger;
        ring(stranger, &ionic_dv_ctx::sq_qtype, send);
        ring(stranger, &ionic_dv_ctx::rq_qtype, receive);
        ring(stranger, &ionic_dv_ctx::cq_qtype,
             htole64(cq.q.db_val | ionic::field_prep(IONIC_DOORBELL_RING, IONIC_RING_ARM_ANY)));
        ring(stranger, &ionic_dv_ctx::sq_qtype, htole64(ionic::field_prep(IONIC_DOORBELL_QID, IONIC_GSI_QP)));
    });
    EXPECT_EQ(forgive_violations(), std::vector<std::string>(4, "doorbell-owner"));
    EXPECT_TRUE(owner.near.stays_quiet());
    EXPECT_TRUE(all_zero(owner.far.memory));

    ring(owner.near, &ionic_dv_ctx::sq_qtype, send);
    owner.near.success();
    EXPECT_FALSE(all_zero(owner.far.memory));
    EXPECT_FALSE(owner.near.notified(quiet_time));
}

TEST(Doorbells, AnExpressWqeRingsOnlyTheQueueThatItLiesIn) {
    const Pair owner({.sq = Place::express, .cap = {8, 8, 1, 1, 0}});
    without_privileges([&] {
        raw::Context stranger;
        const raw::Qp qp = create_in_cmb(stranger, IONIC_CMB_EXPDB);
        const raw::Mapping slots(page, PROT_WRITE, stranger.fd, qp.driver.sq_cmb_offset);
        words_of(slots)[sizeof(ionic_wqe) / sizeof(uint64_t) - 1] =
            htole64(ionic::field_prep(IONIC_DOORBELL_QID, owner.near.qp->qp_num) |
                    ionic::field_prep(IONIC_EXPRESS_ACTION, IONIC_EXPRESS_SCHEDULE) |
                    ionic::field_prep(IONIC_EXPRESS_QTYPE, stranger.info.sq_qtype) | 1);
    });
    EXPECT_EQ(forgive_violations(), std::vector<std::string>{"express-doorbell"});
    EXPECT_TRUE(owner.near.stays_quiet());
    owner.expect_traffic();
}

class Keys : public testing::Test {
protected:
    void SetUp() override {
        for (const Side* side : {&owner.near, &owner.far}) scribble(side->memory, 1);
    }

    void TearDown() override {
        const verbs::Pages original(owner.near.memory.size());
        scribble(original, 1);
        EXPECT_TRUE(std::ranges::equal(owner.near.memory, original) && std::ranges::equal(owner.far.memory, original));
        owner.expect_traffic();
    }

    // A request that would succeed on a stranger's connection fails once it is aimed at the owner.
    static void expect_refusal(ibv_wr_opcode opcode, ibv_wc_status status,
                               const std::function<void(Request&, const Pair&)>& aim) {
        without_privileges([&] {
            const Pair stranger({.sq = Place::host});
            Request request = stranger.request(opcode, 0, length);
            aim(request, stranger);
            EXPECT_EQ(stranger.run(request), status) << "opcode " << opcode;
            EXPECT_TRUE(all_zero(stranger.near.memory) && all_zero(stranger.far.memory));
        });
    }

    Pair owner;
};

TEST_F(Keys, OfAnotherDomainDoNotWorkLocally) {
    for (const auto opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ})
        expect_refusal(opcode, IBV_WC_LOC_PROT_ERR,
                       [&](Request& request, const Pair&) { request.sge = owner.near.memory.sge(0, length); });
    expect_refusal(IBV_WR_SEND, IBV_WC_REM_OP_ERR, [&](Request&, const Pair& stranger) {
        verbs::post_receive(stranger.far.qp.get(), owner.far.memory.sge(0, length));
    });
}

TEST_F(Keys, OfAnotherDomainDoNotWorkRemotely) {
    for (const auto opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD})
        expect_refusal(opcode, IBV_WC_REM_ACCESS_ERR,
                       [&](Request& request, const Pair&) { request.wr = owner.request(opcode, 0, length).wr; });
}

TEST_F(Keys, TheKernelsKeyForBusAddressesDoesNotWork) {
    expect_refusal(IBV_WR_RDMA_WRITE, IBV_WC_LOC_PROT_ERR,
                   [](Request& request, const Pair&) { request.sge = {page, length, IONIC_DMA_KEY}; });
    expect_refusal(IBV_WR_RDMA_READ, IBV_WC_REM_ACCESS_ERR,
                   [](Request& request, const Pair&) { request.wr.rdma = {page, IONIC_DMA_KEY}; });
}

TEST_F(Keys, OfAnotherDomainCannotBeBoundOrInvalidated) {
    const auto window = own(ibv_alloc_mw(owner.near.pd, IBV_MW_TYPE_2), "ibv_alloc_mw");
    ibv_mr region = *owner.near.memory.mr;
    expect_refusal(IBV_WR_BIND_MW, IBV_WC_MW_BIND_ERR, [&](Request& request, const Pair& stranger) {
        ibv_mw* own_window = ibv_alloc_mw(stranger.near.pd, IBV_MW_TYPE_2);
        region.pd = stranger.near.pd;  // so that it is the device that judges, not the library
        request.num_sge = 0;
        request.bind_mw = {own_window,
                           ibv_inc_rkey(own_window->rkey),
                           {&region, owner.near.memory.address(), length, IBV_ACCESS_REMOTE_READ}};
    });
    expect_refusal(IBV_WR_LOCAL_INV, IBV_WC_MW_BIND_ERR, [&](Request& request, const Pair&) {
        request.num_sge = 0;
        request.invalidate_rkey = window->rkey;
    });
}

TEST(Domains, AnAddressHandleServesOnlyItsOwn) {
    const Pair owner({.type = IBV_QPT_UD});
    ibv_ah_attr route = verbs::route_to(verbs::address_of(owner.far.qp.get()));
    const auto handle = own(ibv_create_ah(owner.near.pd, &route), "ibv_create_ah");
    const auto send_from = [&](const Pair& pair) {
        Request request = pair.request(IBV_WR_SEND, 0, length);
        request.wr.ud = {handle.get(), owner.far.qp->qp_num, qkey};
        return pair.run(request);
    };
    without_privileges([&] { EXPECT_EQ(send_from(Pair({.type = IBV_QPT_UD})), IBV_WC_LOC_QP_OP_ERR); });
    EXPECT_EQ(send_from(owner), IBV_WC_SUCCESS);
}

TEST(Domains, HandlesMeanNothingInAnotherContext) {
    raw::Context owner;
    const raw::Mapping memory(page);
    for (int i = 0; i < 4; ++i) owner.alloc_pd();  // beyond the handles that the stranger has itself
    const uint32_t domain = owner.alloc_pd().core.pd_handle;
    const raw::Region region = owner.reg(memory);
    const raw::Cq cq = owner.create(owner.cq_request());
    const raw::Qp qp = owner.create(owner.qp_request(cq));

    without_privileges([&] {
        raw::Context stranger;
        const std::set<int> no_such_object{EINVAL, ENOENT};
        const int on_that_cq = stranger.create(stranger.qp_request(cq)).error;
        stranger.pd = domain;
        for (const int error : {on_that_cq, stranger.reg(memory).error, stranger.create_ah().error,
                                stranger.connect(stranger.loopback(qp)), stranger.query(qp).error, stranger.destroy(qp),
                                stranger.destroy(cq), stranger.destroy(region)})
            EXPECT_TRUE(no_such_object.contains(error)) << error;
    });
    EXPECT_EQ(owner.connect(owner.loopback(qp)) | owner.destroy(qp) | owner.destroy(cq) | owner.destroy(region), 0);
}

constexpr uint64_t secret = 0x5ec2e75ec2e75ec2;

// A process with a CMB queue maps all that it can, and looks at every word.
void expect_no_secret_in_sight() {
    without_privileges([] {
        raw::Context stranger;
        const raw::Qp qp = create_in_cmb(stranger, 0, 7);
        std::set<uint64_t> offsets;
        for (uint64_t offset = 0; offset < 32 * page; offset += page) {
            for (const size_t size : {page, 2 * page, 4 * page}) {
                const raw::Mapping mapping(size, PROT_READ, stranger.fd, offset);
                if (mapping.error) continue;
                offsets.insert(offset);
                if (offset != qp.driver.sq_cmb_offset) continue;
                EXPECT_EQ(std::ranges::count(words_of(mapping), 0), 2 * page / sizeof secret);
                EXPECT_EQ(mremap(mapping.data, size, 2 * size, MREMAP_MAYMOVE), MAP_FAILED);
            }
        }
        EXPECT_EQ(offsets,
                  (std::set<uint64_t>{stranger.info.dbell_offset, stranger.info.phc_offset, qp.driver.sq_cmb_offset}));
    });
}

// The lowest free pages are always taken, so the stranger would get the owner's if it could.
TEST(CmbPages, AreSeenByNoOtherProcessDuringOrAfterTheirUse) {
    raw::Context owner;
    const raw::Qp qp = create_in_cmb(owner, 0, 7);
    {
        const raw::Mapping slots(2 * page, PROT_READ | PROT_WRITE, owner.fd, qp.driver.sq_cmb_offset);
        for (volatile uint64_t& word : words_of(slots)) word = secret;
        expect_no_secret_in_sight();

        ASSERT_EQ(owner.destroy(qp), 0);
        ASSERT_NE(mmap(slots.data, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), MAP_FAILED);
        expect_no_secret_in_sight();
        EXPECT_EQ(number("cmb_used"), 2 * page);
        EXPECT_EQ(uint64_t{words_of(slots).back()}, secret);
    }
    EXPECT_EQ(number("cmb_used"), 0);
    expect_no_secret_in_sight();
}

}  // namespace
}  // namespace tests
