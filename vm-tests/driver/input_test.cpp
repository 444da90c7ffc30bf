// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Bad requests get their errno, and leave nothing behind even while the context lives.
#include <functional>
#include <set>

#include "fixture.hpp"

namespace {

using raw::page;

class BadInput : public DriverTest {
protected:
    template <class Request, class Spoil>
    void expect(int error, const char* what, Request request, Spoil spoil) {
        spoil(request);
        EXPECT_EQ(context->create(request).error, error) << what;
    }

    // Each byte in turn gets wrong values. Some requests are still valid, and the model judges what those send it.
    template <class Request, class Send>
    static void sweep(Request request, Send send, std::span<const uint8_t> (*spared)(const Request&) = nullptr) {
        ASSERT_EQ(send(request), 0);
        const std::set<int> expected{0, EINVAL, EOPNOTSUPP, EFAULT, ENOENT, EBADF, ENODATA, EPROTONOSUPPORT};
        for (std::byte& byte : raw::bytes_of(request)) {
            if (spared && size_t(reinterpret_cast<uint8_t*>(&byte) - spared(request).data()) < spared(request).size())
                continue;
            for (const std::byte change : {std::byte{0x01}, std::byte{0x80}, std::byte{0xff}}) {
                byte ^= change;
                const int error = send(request);
                EXPECT_TRUE(expected.contains(error)) << "errno " << error << " for byte "
                                                      << &byte - raw::bytes_of(request).data() << " ^ " << int(change);
                byte ^= change;
            }
        }
    }

    // Every way in which one descriptor can be wrong.
    template <class Request, class Pick>
    void expect_geometry_checked(const Request& good, Pick pick) {
        const raw::Mapping forbidden(1 << 20, PROT_NONE);
        const std::tuple<int, const char*, std::function<void(ionic_qdesc&)>> faults[] = {
            {EINVAL, "no address", [](auto& ring) { ring.addr = 0; }},
            {EINVAL, "unaligned", [](auto& ring) { ring.addr += 64; }},
            {EINVAL, "short", [](auto& ring) { --ring.size; }},
            {EINVAL, "wrong mask", [](auto& ring) { ring.mask ^= 1; }},
            {EINVAL, "no depth", [](auto& ring) { ring.depth_log2 = 0, ring.mask = 0; }},
            {EINVAL, "too shallow", [](auto& ring) { ring.depth_log2 = 3, ring.mask = 7; }},
            {EINVAL, "too deep", [](auto& ring) { ring.depth_log2 = 17, ring.mask = 0xffff, ring.size = 1 << 30; }},
            {EINVAL, "depth wraps a shift", [](auto& ring) { ring.depth_log2 += 64; }},
            {EINVAL, "stride 1", [](auto& ring) { ring.stride_log2 = 1; }},
            {EINVAL, "stride too small", [](auto& ring) { --ring.stride_log2; }},
            {EINVAL, "stride too large", [](auto& ring) { ring.stride_log2 = 13, ring.size = 1 << 30; }},
            {EINVAL, "stride 200", [](auto& ring) { ring.stride_log2 = 200; }},
            {EFAULT, "inaccessible", [&](auto& ring) { ring.addr = forbidden.address(); }},
        };
        const Ledger before = ledger();
        for (const auto& fault : faults)
            expect(std::get<0>(fault), std::get<1>(fault), good, [&](auto& bad) { std::get<2>(fault)(pick(bad)); });
        EXPECT_EQ(ledger(), before);
        EXPECT_EQ(context->create(good).error, 0);
    }
};

TEST_F(BadInput, CqGeometry) {
    const unsigned last = context->info.udma_count - 1;
    expect_geometry_checked(context->cq_request(), [&](auto& cq) -> auto& { return cq.driver.cq[last]; });
    expect(EINVAL, "long CQEs", context->cq_request(), [&](auto& cq) { cq.driver.cq[0] = context->ring(7, 6); });
}

TEST_F(BadInput, QpGeometry) {
    auto request = context->qp_request(cq);
    expect_geometry_checked(request, [](auto& qp) -> auto& { return qp.driver.sq; });
    request.driver.sq_cmb = IONIC_CMB_ENABLE;  // which a failure of the RQ must give back
    expect_geometry_checked(request, [](auto& qp) -> auto& { return qp.driver.rq; });
}

TEST_F(BadInput, SrqGeometry) {
    expect_geometry_checked(context->srq_request(), [](auto& srq) -> auto& { return srq.driver.rq; });
}

TEST_F(BadInput, Fields) {
    const auto new_cq = context->cq_request();
    const auto qp = context->qp_request(cq);
    const auto srq = context->srq_request();
    const uint8_t absent = 1 << context->info.udma_count;
    const Ledger before = ledger();

    expect(EINVAL, "no pipeline", new_cq, [](auto& bad) { bad.driver.udma_mask = 0; });
    expect(EINVAL, "absent pipeline", new_cq, [&](auto& bad) { bad.driver.udma_mask |= absent; });
    expect(EINVAL, "no entries", new_cq, [](auto& bad) { bad.core.cqe = 0; });
    expect(EINVAL, "vector", new_cq, [](auto& bad) { bad.core.comp_vector = 1000; });
    expect(EOPNOTSUPP, "reserved", new_cq, [](auto& bad) { bad.driver.rsvd[6] = 1; });

    expect(EINVAL, "absent pipeline", qp, [&](auto& bad) { bad.driver.udma_mask = absent | 1; });
    expect(EINVAL, "SGEs beyond the stride", qp, [](auto& bad) { bad.core.max_recv_sge = 3; });
    expect(EINVAL, "inline beyond the stride", qp, [](auto& bad) { bad.core.max_inline_data = 33; });
    expect(EINVAL, "inline wraps", qp, [](auto& bad) { bad.core.max_inline_data = -16; });
    expect(EINVAL, "speculation", qp, [](auto& bad) { bad.driver.sq_spec = 9; });
    expect(EINVAL, "CMB flags", qp, [](auto& bad) { bad.driver.rq_cmb = 0x21; });
    expect(EINVAL, "receive speculation", qp, [](auto& bad) { bad.driver.rq_spec = 9; });
    expect(EINVAL, "send CMB flags", qp, [](auto& bad) { bad.driver.sq_cmb = 0x80; });
    expect(EOPNOTSUPP, "padding", qp, [](auto& bad) { bad.driver.rsvd_pad = 1; });
    expect(EOPNOTSUPP, "flags", qp, [](auto& bad) { bad.driver.ionic_flags = 1 << 16; });
    expect(EOPNOTSUPP, "UC", qp, [](auto& bad) { bad.core.qp_type = IBV_QPT_UC; });

    expect(EINVAL, "absent pipeline", srq, [&](auto& bad) { bad.driver.udma_mask = absent; });
    expect(EINVAL, "no entries", srq, [](auto& bad) { bad.core.max_wr = 0; });
    expect(EINVAL, "SGEs", srq, [](auto& bad) { bad.core.max_sge = 3; });
    expect(EINVAL, "speculation", srq, [](auto& bad) { bad.driver.rq_spec = 9; });
    expect(EINVAL, "CMB flags", srq, [](auto& bad) { bad.driver.rq_cmb = 0x40; });
    expect(EOPNOTSUPP, "reserved", srq, [](auto& bad) { bad.driver.rsvd[0] = 1; });
    EXPECT_EQ(ledger(), before);
}

TEST_F(BadInput, AQpWithAnSrqHasNoRingOfItsOwn) {
    auto qp = context->qp_request(cq);
    qp.core.is_srq = 1;
    qp.core.srq_handle = context->create(context->srq_request()).core.srq_handle;
    EXPECT_EQ(context->create(qp).error, EINVAL);
    qp.driver.rq = {};
    expect(EINVAL, "CMB flags", qp, [](auto& bad) { bad.driver.rq_cmb = 0x80; });
    expect(EINVAL, "speculation", qp, [](auto& bad) { bad.driver.rq_spec = 9; });
    expect(0, "sizes, which verbs ignores", qp, [](auto& odd) { odd.core.max_recv_wr = odd.core.max_recv_sge = -1; });
}

TEST_F(BadInput, RegionsAndAddressHandles) {
    const raw::Mapping memory(2 * page), read_only(page, PROT_READ);
    const raw::Mapping doorbells(page, PROT_READ | PROT_WRITE, context->fd, context->info.dbell_offset);
    const raw::Mapping clock(page, PROT_READ, context->fd, context->info.phc_offset);
    const auto region = context->region_request(memory);
    const auto handle = context->ah_request();
    const Ledger before = ledger();

    expect(EINVAL, "empty", region, [](auto& bad) { bad.length = 0; });
    expect(EINVAL, "too long", region, [](auto& bad) { bad.length = -page; });
    expect(EINVAL, "the address wraps", region, [](auto& bad) { bad.start = -page; });
    expect(EINVAL, "the IOVA wraps", region, [](auto& bad) { bad.hca_va = -page; });
    expect(EINVAL, "another offset in the page", region, [](auto& bad) { ++bad.hca_va; });
    expect(EINVAL, "unknown access", region, [](auto& bad) { bad.access_flags |= 1 << 15; });
    expect(EINVAL, "remote write alone", region, [](auto& bad) { bad.access_flags = IBV_ACCESS_REMOTE_WRITE; });
    expect(EFAULT, "the kernel's memory", region, [](auto& bad) { bad.start = 0xffffffff81000000; });
    for (const auto* forbidden : {&read_only, &doorbells, &clock}) EXPECT_EQ(context->reg(*forbidden).error, EFAULT);

    expect(EINVAL, "port", handle, [](auto& bad) { bad.attr.port_num = 2; });
    expect(EINVAL, "no route header", handle, [](auto& bad) { bad.attr.is_global = 0; });
    expect(EINVAL, "service level", handle, [](auto& bad) { bad.attr.sl = 16; });
    expect(ENODATA, "unused GID", handle, [](auto& bad) { bad.attr.grh.sgid_index = 200; });
    EXPECT_EQ(ledger(), before);
}

TEST_F(BadInput, AClaimedStateSkipsNoTransition) {
    const auto qp = context->create(context->qp_request(cq));
    auto attributes = context->loopback(qp);
    attributes.cur_qp_state = IBV_QPS_RTS;
    EXPECT_EQ(context->modify(attributes, IBV_QPS_RTS, IBV_QP_CUR_STATE), EINVAL);
    ASSERT_EQ(context->connect(attributes), 0);
    EXPECT_EQ(context->modify(attributes, IBV_QPS_RTS, IBV_QP_CUR_STATE), 0);

    // The device would accept these two.
    attributes.path_mig_state = IBV_MIG_ARMED + 1;
    EXPECT_EQ(context->modify(attributes, IBV_QPS_RTS, IBV_QP_PATH_MIG_STATE), EINVAL);
    attributes.cur_qp_state = IBV_QPS_SQD;
    EXPECT_EQ(context->modify(attributes, IBV_QPS_RTS, IBV_QP_CUR_STATE), EINVAL);
}

TEST_F(BadInput, DriverDataWhereThereIsNone) {
    using raw::File;
    const raw::Mapping memory(page);
    const auto region = context->reg(memory);
    const auto srq = context->create(context->srq_request());
    const auto attributes = context->loopback(context->create(context->qp_request(cq)));
    for (const uint64_t data : {1, 0}) {
        const int error = data ? EOPNOTSUPP : 0;
        const auto answer = [&]<class Core>(uint32_t command, const auto& request, Core) {
            return context->call<raw::Reply<Core>>(command, request, data).error;
        };
        EXPECT_EQ(answer(IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{}, ib_uverbs_alloc_pd_resp{}), error);
        EXPECT_EQ(answer(IB_USER_VERBS_CMD_REG_MR, context->region_request(memory), region.core), error);
        EXPECT_EQ(
            answer(IB_USER_VERBS_CMD_REREG_MR, ib_uverbs_rereg_mr{0, region.core.mr_handle, IBV_REREG_MR_CHANGE_ACCESS},
                   ib_uverbs_rereg_mr_resp{}),
            error);
        EXPECT_EQ(answer(IB_USER_VERBS_CMD_ALLOC_MW, ib_uverbs_alloc_mw{0, context->pd, IBV_MW_TYPE_1},
                         ib_uverbs_alloc_mw_resp{}),
                  error);
        EXPECT_EQ(context->call<raw::Ah>(IB_USER_VERBS_CMD_CREATE_AH, context->ah_request(), data).error, error);
        EXPECT_EQ(
            context->send(IB_USER_VERBS_CMD_MODIFY_SRQ, File::join(ib_uverbs_modify_srq{srq.core.srq_handle}, data)),
            error);
        EXPECT_EQ(context->send_extended(IB_USER_VERBS_EX_CMD_MODIFY_QP, File::join(attributes, uint64_t{}),
                                         File::join(data)),
                  error);
    }
}

// A user's queues have no ring in the kernel for these to work on.
TEST_F(BadInput, TheKernelsDataPathIsClosed) {
    const uint32_t qp = context->create(context->qp_request(cq)).core.qp_handle;
    std::array<std::byte, 128> response{};
    for (const auto& [command, handle] : {std::pair{IB_USER_VERBS_CMD_POST_SEND, qp},
                                          {IB_USER_VERBS_CMD_POST_RECV, qp},
                                          {IB_USER_VERBS_CMD_POLL_CQ, cq.core.cq_handle}})
        EXPECT_EQ(context->send(command, raw::File::join(uint64_t{}, handle, std::array<uint32_t, 3>{}), response),
                  EOPNOTSUPP);
}

// Another destination would only have the kernel wait for a neighbour, so that address is spared.
TEST_F(BadInput, EveryByte) {
    const raw::Mapping memory(3 * page);
    const auto create = [&](const auto& request) { return context->create(request).error; };
    sweep(context->cq_request(), create);
    sweep(context->qp_request(cq), create);
    sweep(context->srq_request(), create);
    sweep(context->region_request(memory), create);
    sweep<ib_uverbs_create_ah>(context->ah_request(), create,
                               [](const auto& request) -> std::span<const uint8_t> { return request.attr.grh.dgid; });
    const auto good = context->loopback(context->create(context->qp_request(cq)));
    sweep<ib_uverbs_modify_qp>(
        good,
        [&](const auto& attributes) {
            EXPECT_EQ(context->modify(good, IBV_QPS_RESET), 0);
            return context->connect(attributes);
        },
        [](const auto& request) -> std::span<const uint8_t> { return request.dest.dgid; });
    EXPECT_TRUE(greet(context->reg(memory).core.rkey, memory.address()) && greeted(memory.data));
}

TEST_F(BadInput, Lengths) {
    auto qp = context->qp_request(cq);
    const auto send = [&](size_t driver_size, uint32_t extension, std::span<std::byte> response) {
        std::vector request = raw::File::join(qp.core, qp.driver, extension);
        request.resize(sizeof qp.core + driver_size);
        return context->send(IB_USER_VERBS_CMD_CREATE_QP, request, response);
    };
    std::array<std::byte, sizeof(ib_uverbs_create_qp_resp) + sizeof(ionic_qp_resp)> response{};

    // The driver learns only after creating the QP that it cannot say so.
    const raw::Mapping pages(2 * page);
    ASSERT_EQ(mprotect(pages.data + page, page, PROT_READ), 0);
    const std::span half_writable(reinterpret_cast<std::byte*>(pages.data + page - sizeof(ib_uverbs_create_qp_resp)),
                                  response.size());
    const Ledger before = ledger();
    EXPECT_EQ(send(48, 0, half_writable), EFAULT);
    EXPECT_EQ(send(36, 0, response), EINVAL);
    EXPECT_EQ(send(48, 0, std::span(response).first(response.size() - 8)), EINVAL);
    EXPECT_EQ(send(52, 1, response), EOPNOTSUPP);
    EXPECT_EQ(ledger(), before);

    std::ranges::fill(qp.driver.rsvd, 0xa5);  // rdma-core leaves these uninitialised
    for (const size_t size : {40, 48, 52}) EXPECT_EQ(send(size, 0, response), 0) << size;
}

}  // namespace
