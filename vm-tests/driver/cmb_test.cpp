// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Controller memory: what is granted, and that no process sees another's pages.
#include "fixture.hpp"

namespace {

using raw::page;
constexpr uint8_t preferred = IONIC_CMB_ENABLE, required = IONIC_CMB_ENABLE | IONIC_CMB_REQUIRE;

class Cmb : public DriverTest {
protected:
    raw::Qp create(uint8_t sq_flags, uint8_t rq_flags = 0, uint8_t depth_log2 = 6) {
        auto request = context->qp_request(cq, IBV_QPT_RC, depth_log2);
        request.driver.sq_cmb = sq_flags;
        request.driver.rq_cmb = rq_flags;
        return context->create(request);
    }

    raw::Mapping map_sq(const raw::Qp& qp) {
        return raw::Mapping(page, PROT_READ | PROT_WRITE, context->fd, qp.driver.sq_cmb_offset);
    }
};

using NoExpress = Cmb;
using NoCmb = Cmb;

TEST_F(Cmb, GrantsWhatIsAskedAndNoMore) {
    EXPECT_EQ(create(0).driver.sq_cmb, 0);
    EXPECT_EQ(number("cmb_used"), 0);

    const auto plain = create(required | IONIC_CMB_UC, required);
    EXPECT_EQ(plain.driver.sq_cmb, IONIC_CMB_ENABLE | IONIC_CMB_UC);
    EXPECT_EQ(plain.driver.rq_cmb, IONIC_CMB_ENABLE | IONIC_CMB_WC);
    const auto express = create(required | IONIC_CMB_EXPDB, preferred | IONIC_CMB_EXPDB);
    EXPECT_EQ(express.driver.sq_cmb, IONIC_CMB_ENABLE | IONIC_CMB_EXPDB | IONIC_CMB_WC);
    EXPECT_EQ(express.driver.rq_cmb, IONIC_CMB_ENABLE | IONIC_CMB_EXPDB | IONIC_CMB_UC);
    EXPECT_EQ(number("cmb_used"), 4 * page);
    EXPECT_EQ(ledger()["cmb_rings"], 4);
}

TEST_F(Cmb, ALargeQueueGetsItOnlyByInsisting) {
    EXPECT_EQ(create(preferred, 0, 11).driver.sq_cmb, 0);
    EXPECT_TRUE(create(required, 0, 11).driver.sq_cmb & IONIC_CMB_ENABLE);
}

TEST_F(Cmb, ARequiredQueueFailsWhenThereIsNoRoom) {
    auto request = context->qp_request(cq);
    request.driver.rq = context->ring(16, 8);
    ASSERT_GT(request.driver.rq.size, number("cmb_total"));
    request.driver.sq_cmb = request.driver.rq_cmb = required;
    EXPECT_EQ(context->create(request).error, ENOMEM);
    EXPECT_EQ(number("cmb_used"), 0);
}

TEST_F(Cmb, PagesAreKeptWhileMappedAndZeroedForTheNext) {
    constexpr size_t spot = 1000;
    {
        const auto first = create(required);
        const auto stale = map_sq(first);
        ASSERT_EQ(context->destroy(first), 0);
        EXPECT_EQ(number("cmb_used"), page);
        EXPECT_EQ(map_sq(first).error, EINVAL);

        const auto second = create(required);
        stale.data[spot] = 0x5a;
        EXPECT_EQ(map_sq(second).data[spot], 0);
        EXPECT_EQ(context->destroy(second), 0);
    }
    EXPECT_EQ(number("cmb_used"), 0);
    EXPECT_EQ(map_sq(create(required)).data[spot], 0);  // the lowest page, as the first was
}

TEST_F(Cmb, AnotherContextCannotMapAQueue) {
    const auto qp = create(required);
    const raw::Context other;
    EXPECT_EQ(raw::Mapping(page, PROT_READ, other.fd, qp.driver.sq_cmb_offset).error, EINVAL);
}

TEST_F(NoExpress, RequiringItFailsAndPreferringItGetsPlainMemory) {
    EXPECT_EQ(create(required | IONIC_CMB_EXPDB).error, EOPNOTSUPP);
    EXPECT_EQ(create(preferred | IONIC_CMB_EXPDB).driver.sq_cmb, IONIC_CMB_ENABLE | IONIC_CMB_WC);
}

TEST_F(NoCmb, RequiringItFailsAndPreferringItGetsHostMemory) {
    EXPECT_EQ(create(0, required).error, EOPNOTSUPP);
    const auto qp = create(preferred);
    EXPECT_EQ(qp.error, 0);
    EXPECT_EQ(qp.driver.sq_cmb, 0);
}

}  // namespace
