// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that the provider opens on every known host, that the direct verbs and domains place queues as asked,
// and that a creation which fails gives the right errno and leaves nothing behind.
#include <rdma/ib_user_verbs.h>

#include <ionic/detail/adoption.hpp>

#include "rig.hpp"

namespace rig {
namespace {

constexpr uint8_t plain_cmb = IONIC_CMB_ENABLE, express = IONIC_CMB_ENABLE | IONIC_CMB_EXPDB;

int qp_error(Rig& rig, QpOptions options = {}) {
    const auto before = std::pair(rig.kernel.objects, rig.kernel.mappings);
    if (rig.try_qp(options)) return 0;
    const int error = errno;
    EXPECT_EQ(std::pair(rig.kernel.objects, rig.kernel.mappings), before);
    return error;
}

int cq_error(Rig& rig, const ibv_cq_init_attr_ex& attr) { return rig.make_cq(attr) ? 0 : errno; }

ibv_pd* make_parent(Rig& rig, ibv_parent_domain_init_attr attr = {}) {
    attr.pd = rig.pd;
    return rig.own(ibv_alloc_parent_domain(rig.context, &attr), ibv_dealloc_pd);
}

TEST(Hosts, Linux618And73AndTheVendorDriverCarryTraffic) {
    constexpr size_t short_response = offsetof(ionic_ctx_resp, phc_offset);
    for (const Host& host : {Host{.response_size = short_response}, Host{},
                             Host{.abi = IONIC_VENDOR_ABI_VERSION, .response_size = short_response}}) {
        Rig rig(host);
        const Qp qp = rig.make_qp({.cap = {1, 0, 0, 0, 0}, .pd = rig.own(ibv_alloc_pd(rig.context), ibv_dealloc_pd)});
        EXPECT_EQ(qp.device.request.sq_cmb, express) << "the default";
        EXPECT_EQ(hex(&qp.device.request.ionic_flags, 8), "0000000000000000");
        qp.send(1);
        complete_messages(qp.device, 1);
        EXPECT_EQ(rig.poll(), Dones{{1}});

        const bool clock = host.response_size > short_response;
        ibv_device_attr_ex attr;
        EXPECT_EQ(ibv_query_device_ex(rig.context, nullptr, &attr), 0);
        EXPECT_EQ(attr.completion_timestamp_mask, clock ? (1ULL << 48) - 1 : 0);
        EXPECT_EQ(attr.hca_core_clock, clock ? 1'000'000U : 0);
        EXPECT_EQ(cq_error(rig, {.cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP}), clock ? 0 : EOPNOTSUPP);
    }
}

TEST(Hosts, UnknownOnesAreRefused) {
    std::vector<Host> hosts{{.abi = 2}, {.abi = 3}, {.abi = 5}, {}, {}, {}};
    hosts[3].device.version = 3;
    hosts[4].device.udma_count = 3;
    hosts[5].device.version = hosts[5].device.qp_opcodes = 1;
    for (const Host& host : hosts) {
        const Kernel& kernel = boot(host);
        EXPECT_EQ(open_device(), nullptr);
        EXPECT_EQ(kernel.mappings, 0);
    }
}

TEST(DirectVerbs, RefuseAnotherProvidersObjects) {
    constexpr uint32_t soft_iwarp = 15;
    boot({.driver_id = soft_iwarp});
    ibv_context* context = open_device();
    ASSERT_NE(context, nullptr) << "ibverbs-providers is not installed";
    ibv_pd* pd = ibv_alloc_pd(context);
    EXPECT_EQ(
        ionic_dv_ctx_get_udma_count(context) | ionic_dv_ctx_get_udma_mask(context) | ionic_dv_pd_get_udma_mask(pd), 0);
    EXPECT_EQ(ionic_dv_pd_set_udma_mask(pd, 1), EPERM);
    EXPECT_EQ(ionic_dv_pd_set_sqcmb(pd, false, false, false), EPERM);
    EXPECT_EQ(ionic_dv_pd_set_rqcmb(pd, false, false, false), EPERM);
    EXPECT_EQ(ionic_dv_pd_set_expdb_mask(pd, 1), EPERM);

    ibv_cq cq{.context = context};
    ibv_qp qp{.context = context};
    EXPECT_STREQ(ionic_adopt_qp(&qp, ionic::detail::layout_version, {}, {}, nullptr), "it belongs to another provider");
    EXPECT_STREQ(ionic_adopt_cq(&cq, ionic::detail::layout_version, {}, nullptr), "it belongs to another provider");
    EXPECT_FALSE(ionic_dv_is_ionic_ctx(context) || ionic_dv_is_ionic_pd(pd) || ionic_dv_is_ionic_cq(&cq) ||
                 ionic_dv_is_ionic_qp(&qp));
    EXPECT_EQ(ionic_dv_cq_get_udma_mask(&cq) | ionic_dv_qp_get_udma_idx(&qp), 0);
    for (const int error :
         {ionic_dv_get_ctx(nullptr, context), ionic_dv_get_cq(nullptr, &cq, 0), ionic_dv_get_qp(nullptr, &qp),
          ionic_dv_qp_set_gda(&qp, true, true), ionic_dv_qp_get_send_dbell_data(&qp, nullptr),
          ionic_dv_qp_get_recv_dbell_data(&qp, nullptr)})
        EXPECT_EQ(error, EPERM);
    ibv_dealloc_pd(pd);
    ibv_close_device(context);
}

TEST(DirectVerbs, GdaHoldsBackOneQueuesDoorbell) {
    Rig rig;
    const Qp qp = rig.make_qp();
    const uint64_t queue = uint64_t{qp.verbs->qp_num} << 24;
    uint64_t word = 0;
    EXPECT_TRUE(ionic_dv_is_ionic_ctx(rig.context) && ionic_dv_is_ionic_pd(rig.pd) && ionic_dv_is_ionic_cq(rig.cq) &&
                ionic_dv_is_ionic_qp(qp.verbs));
    const auto rung = [&] { return std::pair(+rig.kernel.doorbells[sq_qtype], +rig.kernel.doorbells[rq_qtype]); };
    ASSERT_EQ(ionic_dv_qp_set_gda(qp.verbs, true, false), 0);
    qp.send(1), qp.send(2), qp.receive(3);
    EXPECT_EQ(rung(), std::pair(uint64_t{0}, queue | 1));
    EXPECT_EQ(ionic_dv_qp_get_send_dbell_data(qp.verbs, &word), 0);
    EXPECT_EQ(word, queue | 2);

    ASSERT_EQ(ionic_dv_qp_set_gda(qp.verbs, false, true), 0);
    qp.send(4), qp.receive(5);
    EXPECT_EQ(rung(), std::pair(queue | 3, queue | 1));
    EXPECT_EQ(ionic_dv_qp_get_recv_dbell_data(qp.verbs, &word), 0);
    EXPECT_EQ(word, queue | 2);
    EXPECT_EQ(ionic_dv_qp_set_gda(rig.make_qp({.srq = rig.make_srq(4)}).verbs, false, true), EINVAL);
}

TEST(DirectVerbs, ExpressFollowsTheSizeMaskAndExcludesGda) {
    Rig rig;
    ionic_dv_pd_set_sqcmb(rig.pd, true, true, false);
    ASSERT_EQ(ionic_dv_pd_set_expdb_mask(rig.pd, IONIC_EXPDB_128 | 0x80), 0);
    const Qp narrow = rig.make_qp(), wide = rig.make_qp({.cap = {1, 1, 1, 1, 64}});
    EXPECT_EQ(std::pair(narrow.device.request.sq_cmb, wide.device.request.sq_cmb), std::pair(plain_cmb, express));
    EXPECT_EQ(ionic_dv_qp_set_gda(narrow.verbs, true, true), 0);
    EXPECT_EQ(ionic_dv_qp_set_gda(wide.verbs, true, false), EINVAL);

    wide.send(1);
    ionic_dv_qp rings;
    uint64_t word = 0;
    ASSERT_EQ(ionic_dv_get_qp(&rings, wide.verbs) | ionic_dv_qp_get_send_dbell_data(wide.verbs, &word), 0);
    EXPECT_EQ(rings.sq.db_val, uint64_t{wide.verbs->qp_num} << 24) << "a register takes no express bits";
    EXPECT_EQ(word, rings.sq.db_val | 1);
}

TEST(DirectVerbs, ChoosePipelines) {
    Rig rig;
    EXPECT_EQ(ionic_dv_ctx_get_udma_count(rig.context), 2);
    EXPECT_EQ(std::pair(+ionic_dv_ctx_get_udma_mask(rig.context), +ionic_dv_pd_get_udma_mask(rig.pd)), std::pair(3, 3));
    EXPECT_EQ(ionic_dv_pd_set_udma_mask(rig.pd, 4), EINVAL);
    EXPECT_EQ(ionic_dv_pd_set_udma_mask(rig.pd, 2), 0);
    ibv_pd* parent = make_parent(rig);
    const ibv_cq_init_attr_ex in_parent{.cqe = 1, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = parent};
    ibv_cq* high = ibv_cq_ex_to_cq(rig.make_cq(in_parent));
    EXPECT_EQ(rig.kernel.cqs[high->handle].count(0), 0U);
    const Qp qp = rig.make_qp({.send_cq = high});
    qp.send(1);
    complete_messages(qp.device, 1);
    EXPECT_EQ(rig.poll(1, high), Dones{{1}});

    ionic_dv_pd_set_udma_mask(rig.pd, 1);
    EXPECT_EQ(qp_error(rig, {.send_cq = high}), EINVAL);
    ionic_dv_pd_set_udma_mask(parent, 0);
    EXPECT_EQ(cq_error(rig, in_parent), EINVAL);
    EXPECT_EQ(qp_error(rig, {.send_cq = high, .pd = parent}), 0) << "for a QP, 0 means any";
}

TEST(DirectVerbs, ByDefaultOnlySendQueuesAskForTheCmb) {
    Rig rig;
    const Qp qp = rig.make_qp({.pd = rig.own(ibv_alloc_pd(rig.context), ibv_dealloc_pd)});
    EXPECT_EQ(std::pair(qp.device.request.sq_cmb, qp.device.request.rq_cmb), std::pair(express, uint8_t{0}));
}

TEST(DirectVerbs, ALesserGrantIsFollowedUnlessMoreWasRequired) {
    for (const auto set : {ionic_dv_pd_set_sqcmb, ionic_dv_pd_set_rqcmb}) {
        for (const uint8_t grant : {uint8_t{0}, plain_cmb}) {
            Rig rig({.cmb_grants = grant});
            EXPECT_EQ(set(rig.pd, true, true, true), 0);
            EXPECT_EQ(qp_error(rig), ENOMEM);
            set(rig.pd, true, false, true);
            EXPECT_EQ(qp_error(rig), grant ? 0 : ENOMEM);
            set(rig.pd, true, true, false);
            const Qp qp = rig.make_qp();
            qp.send(1), qp.receive(2);
            EXPECT_EQ(qp.device.sq.at(0).header.count + qp.device.rq.at(0).header.count, 2);
            EXPECT_EQ(rig.kernel.doorbells[sq_qtype] & rig.kernel.doorbells[rq_qtype] & 0xffff, 1U);
        }
    }
}

TEST(DirectVerbs, ExpressNeedsAWindowOfTheRightSize) {
    Host host;
    host.device.version = 1;
    host.device.expdb_mask = IONIC_EXPDB_64 | IONIC_EXPDB_128;
    host.device.expdb_qtypes = IONIC_EXPDB_SQ;
    Rig rig(host);
    EXPECT_EQ(ionic_dv_pd_set_rqcmb(rig.pd, true, true, true), EINVAL);
    ionic_dv_pd_set_rqcmb(rig.pd, true, true, false);
    ionic_dv_pd_set_sqcmb(rig.pd, true, true, false);
    const auto shape = [&](uint32_t inline_bytes) {
        const Qp qp = rig.make_qp({.cap = {1, 1, 1, 1, inline_bytes}});
        return std::tuple(qp.device.sq.stride, qp.cap.max_inline_data, qp.device.request.sq_cmb,
                          qp.device.request.rq_cmb);
    };
    EXPECT_EQ(shape(0), std::tuple(128U, 88U, express, plain_cmb)) << "a version 1 atomic fills 64 bytes";
    EXPECT_EQ(shape(96), std::tuple(128U, 96U, plain_cmb, plain_cmb));
    ionic_dv_pd_set_sqcmb(rig.pd, true, true, true);
    EXPECT_EQ(qp_error(rig, {.cap = {1, 1, 1, 1, 96}}), EINVAL);
}

TEST(Domains, RingsComeFromTheAllocatorAndGoBack) {
    using Loans = std::map<void*, uint64_t>;
    Rig rig;
    Loans loans;
    ibv_td_init_attr td_attr{};
    ibv_td* td = rig.own(ibv_alloc_td(rig.context, &td_attr), ibv_dealloc_td);
    ibv_pd* parent =
        make_parent(rig, {.td = td,
                          .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
                          .alloc = [](ibv_pd*, void* book, size_t size, size_t alignment, uint64_t kind) -> void* {
                              if (size > 1 << 20) return nullptr;
                              if (size > 1 << 16) return IBV_ALLOCATOR_USE_DEFAULT;
                              void* dirty = std::memset(std::aligned_alloc(alignment, size), 0xff, size);
                              (*static_cast<Loans*>(book))[dirty] = kind - (uint64_t{21} << 32);
                              return dirty;
                          },
                          .free =
                              [](ibv_pd*, void* book, void* memory, uint64_t) {
                                  static_cast<Loans*>(book)->erase(memory);
                                  std::free(memory);
                              },
                          .pd_context = &loans});
    ibv_cq* cq =
        ibv_cq_ex_to_cq(rig.make_cq({.cqe = 1, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = parent}));
    const Qp qp = rig.make_qp({.send_cq = cq, .pd = parent});
    EXPECT_EQ(std::tuple(loans[qp.device.send_cq->base], loans[qp.device.sq.base], loans[qp.device.rq.base]),
              std::tuple(1U, 2U, 3U));
    EXPECT_EQ(qp.device.send_cq->at<ionic_cqe>(0).control, 0U);
    EXPECT_EQ(qp_error(rig, {.cap = {2000, 2000, 1, 1, 0}, .pd = parent}), 0);
    EXPECT_EQ(qp_error(rig, {.cap = {1, 60000, 1, 1, 0}, .pd = parent}), ENOMEM);
    rig.kernel.refuse = [](uint32_t command) { return command == IB_USER_VERBS_CMD_CREATE_QP ? ENOSPC : 0; };
    EXPECT_EQ(qp_error(rig, {.pd = parent}), ENOSPC);

    EXPECT_EQ(std::tuple(ibv_dealloc_td(td), ibv_dealloc_pd(parent), ibv_dealloc_pd(rig.pd)),
              std::tuple(EBUSY, EBUSY, EBUSY));
    rig.destroy(qp.verbs), rig.destroy(cq);
    EXPECT_EQ(loans, Loans{});
}

TEST(Limits, TheLargestQueuesExistAndOneMoreIsRefused) {
    Rig rig;
    EXPECT_EQ(qp_error(rig, {.cap = {65535, 65535, 8, 8, 480}}), 0);
    for (const ibv_qp_cap& cap : {ibv_qp_cap{65536},
                                  {1, 65536},
                                  {1, 1, 31},
                                  {1, 1, 1, UINT32_MAX},
                                  {1, 1, 1, 1, 481},
                                  {1, 1, 1, 1, UINT32_MAX}})
        EXPECT_EQ(qp_error(rig, {.cap = cap}), EINVAL);
    EXPECT_EQ(qp_error(rig, {.type = IBV_QPT_UC}), EOPNOTSUPP);
    for (const uint32_t entries : {0, 65435, 65436})
        EXPECT_EQ(cq_error(rig, {.cqe = entries}), entries == 65435 ? 0 : EINVAL);
    EXPECT_EQ(rig.kernel.srqs.at(rig.make_srq(65535)->handle).mask, 65535U);
}

TEST(Limits, AnSrqsLimitIsWithinTheSizeThatItReports) {
    Rig rig;
    ibv_srq* srq = rig.make_srq(10);
    ibv_srq_attr attr{.srq_limit = 10};
    EXPECT_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), 0);
    attr.srq_limit = 11;
    EXPECT_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
}

TEST(Limits, CqFlagsAreHonouredOrRefused) {
    Rig rig;
    ibv_cq_init_attr_ex attr{
        .cqe = 1, .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS, .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED};
    EXPECT_EQ(cq_error(rig, attr), 0);
    attr.flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;
    EXPECT_EQ(cq_error(rig, attr), EOPNOTSUPP);
    EXPECT_EQ(cq_error(rig, {.cqe = 1, .wc_flags = IBV_WC_EX_WITH_FLOW_TAG}), EOPNOTSUPP);
}

TEST(Commands, RateLimitsAndReregistrationReachTheKernel) {
    Rig rig;
    const Qp qp = rig.make_qp();
    ibv_qp_attr attr{.rate_limit = 1000};
    EXPECT_EQ(ibv_modify_qp(qp.verbs, &attr, IBV_QP_RATE_LIMIT), 0);
    EXPECT_EQ(qp.device.rate_limit, 1000U);
    ibv_qp_rate_limit_attr limit{.rate_limit = 2000};
    EXPECT_EQ(ibv_modify_qp_rate_limit(qp.verbs, &limit), 0);
    EXPECT_EQ(qp.device.rate_limit, 2000U);

    ibv_mr* mr = rig.own(ibv_reg_mr(rig.pd, &attr, sizeof attr, 0), ibv_dereg_mr);
    const uint32_t old_key = mr->lkey;
    EXPECT_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, &limit, sizeof limit, 0), 0);
    EXPECT_NE(mr->lkey, old_key);
}

TEST(Commands, ManyQpsComeAndGoOnOneCq) {
    Rig rig;
    std::vector<Qp> qps;
    qps.reserve(2000);
    for (int i = 0; i < 2000; ++i) qps.push_back(rig.make_qp());
    for (uint32_t i = 0; i < qps.size(); i += 3) rig.destroy(qps[i].verbs);
    for (uint32_t i = 0; i < qps.size(); ++i) {
        if (i % 3) qps[i].send(i);
        complete_messages(qps[i].device, 1);
        ASSERT_EQ(rig.poll(), i % 3 ? Dones{{i}} : Dones{});
    }
}

}  // namespace
}  // namespace rig
