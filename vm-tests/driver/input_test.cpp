// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Bad requests for queues get their errno, and leave nothing behind even while the context lives.
#include <functional>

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
    expect(EOPNOTSUPP, "reserved", new_cq, [](auto& bad) { bad.driver.rsvd[6] = 1; });

    expect(EINVAL, "absent pipeline", qp, [&](auto& bad) { bad.driver.udma_mask = absent | 1; });
    expect(EINVAL, "SGEs beyond the stride", qp, [](auto& bad) { bad.core.max_recv_sge = 3; });
    expect(EINVAL, "inline beyond the stride", qp, [](auto& bad) { bad.core.max_inline_data = 33; });
    expect(EINVAL, "inline wraps", qp, [](auto& bad) { bad.core.max_inline_data = -16; });
    expect(EINVAL, "speculation", qp, [](auto& bad) { bad.driver.sq_spec = 9; });
    expect(EINVAL, "CMB flags", qp, [](auto& bad) { bad.driver.rq_cmb = 0x21; });
    expect(EOPNOTSUPP, "flags", qp, [](auto& bad) { bad.driver.ionic_flags = 1 << 16; });
    expect(EOPNOTSUPP, "UC", qp, [](auto& bad) { bad.core.qp_type = IBV_QPT_UC; });

    expect(EINVAL, "absent pipeline", srq, [&](auto& bad) { bad.driver.udma_mask = absent; });
    expect(EINVAL, "no entries", srq, [](auto& bad) { bad.core.max_wr = 0; });
    expect(EOPNOTSUPP, "reserved", srq, [](auto& bad) { bad.driver.rsvd[0] = 1; });
    EXPECT_EQ(ledger(), before);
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
