// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Each breach of the device interface is reported by name and does no harm. An application's mistake is no breach.
#include "control.hpp"
#include "rig.hpp"

namespace ionic::model {
namespace {

constexpr uint64_t data = Driver::data;

class Strictness : public testing::Test, protected Rig {};

TEST_F(Strictness, Doorbells) {
    connect();
    near.ring(QueueType::sq, Driver::qp, 1, Driver::page + 1);
    EXPECT_EQ(seen(), "doorbell-owner");
    near.ring(QueueType::sq, Driver::qp + 1, 1);
    EXPECT_EQ(seen(), "doorbell-queue");
    near.ring(QueueType::sq, Driver::qp, Driver::slots);
    EXPECT_EQ(seen(), "doorbell-index");
    near.ring(QueueType::cq, Driver::cq, 1);
    EXPECT_EQ(seen(), "doorbell-index");
    near.ring(QueueType::rq, Driver::qp, 5);
    near.ring(QueueType::rq, Driver::qp, 4);
    EXPECT_EQ(seen(), "queue-overrun");
    near.nic.write(IONIC_BAR_DOORBELLS, 0, bytes_of(uint32_t{1}));
    EXPECT_EQ(seen(), "doorbell-width");
    settle();
    EXPECT_EQ(wire.counters().frames, 0U);
}

TEST_F(Strictness, Commands) {
    const auto create = [&](auto change) {
        ionic_admin_create_qp qp = Driver::usual_qp();
        change(qp);
        const uint32_t status = near.command(IONIC_ADMIN_CREATE_QP, qp);
        EXPECT_EQ(seen(), status ? "bad-admin-command" : "");
        return status;
    };
    EXPECT_EQ(create([](auto& qp) { qp.id = 8; }), IONIC_ADMIN_BAD_ATTRIBUTE) << "its CQ is on the other pipeline";
    EXPECT_EQ(create([](auto& qp) { qp.id = 1 << 20; }), IONIC_ADMIN_BAD_INDEX);
    EXPECT_EQ(create([](auto& qp) { qp.rq.cq = 2; }), IONIC_ADMIN_BAD_INDEX);
    EXPECT_EQ(create([](auto& qp) { qp.sq.stride_log2 = 200; }), IONIC_ADMIN_BAD_ATTRIBUTE);
    EXPECT_EQ(create([](auto& qp) { qp.sq.depth_log2 = 17; }), IONIC_ADMIN_BAD_ATTRIBUTE);
    EXPECT_EQ(create([](auto& qp) { qp.rq.map.count = 3, qp.rq.page_log2 = 12; }), IONIC_ADMIN_BAD_ATTRIBUTE);
    EXPECT_EQ(create([](auto& qp) { qp.flags = htobe32(IONIC_QP_PRIVILEGED); }), IONIC_ADMIN_BAD_ATTRIBUTE);
    EXPECT_EQ(create([](auto& qp) { qp.flags = htobe32(IONIC_QP_SQ_CMB), qp.sq.map.addr = cmb_size - page_size; }),
              IONIC_ADMIN_BAD_ATTRIBUTE);
    EXPECT_EQ(near.nic.rdma().census()["page_table_entries"], 0U);
    EXPECT_EQ(create([](auto&) {}), IONIC_ADMIN_OK);
    EXPECT_EQ(create([](auto&) {}), IONIC_ADMIN_BAD_INDEX);

    EXPECT_EQ(near.command(IONIC_ADMIN_DESTROY_CQ, ionic_admin_destroy{Driver::cq}), IONIC_ADMIN_BAD_STATE);
    EXPECT_EQ(near.command(IONIC_ADMIN_DESTROY_QP, uint64_t{Driver::qp}), IONIC_ADMIN_BAD_COMMAND);
    EXPECT_EQ(seen(), "bad-admin-command bad-admin-command");
    EXPECT_EQ(near.devcmd({.queue_init = {.opcode = IONIC_CMD_Q_INIT, .qtype = 9}}), IONIC_RC_BAD_QTYPE);
    EXPECT_EQ(seen(), "bad-command");
}

TEST_F(Strictness, TheMtuCannotChangeUnderAMessage) {
    connect();
    near.post(near.request(IONIC_V2_WRITE, data, 100'000, data));
    scheduler.run(scheduler.now());
    const ionic_admin_modify_qp change{.mask = htobe32(IBV_QP_PATH_MTU), .mtu_log2 = 12, .id = Driver::qp};
    EXPECT_EQ(near.command(IONIC_ADMIN_MODIFY_QP, change), IONIC_ADMIN_BAD_ATTRIBUTE);
    EXPECT_EQ(seen(), "bad-admin-command");
    settle();
    EXPECT_EQ(status_of(near.poll().at(0)), 0U);
}

TEST_F(Strictness, AHugePageTableIsRefusedWithoutBeingRead) {
    const ionic_admin_create_mr region{.length = 1, .key = 0x200, .map = {.count = 0xffffffff}, .page_log2 = 12};
    EXPECT_EQ(near.command(IONIC_ADMIN_CREATE_MR, region), IONIC_ADMIN_TOO_BIG);
    EXPECT_EQ(seen(), "");
}

TEST(Wqes, MalformedOnesAreViolationsAndMistakenOnesAreErrors) {
    const auto outcome = [](auto change) {
        Rig rig({.check_color = true});
        rig.connect();
        ionic_wqe wqe = rig.near.request(IONIC_V2_WRITE, data, 100, data);
        change(wqe);
        rig.near.post(wqe);
        rig.settle();
        return std::pair{status_of(rig.near.poll().at(0)), rig.seen()};
    };
    using Outcome = std::pair<uint32_t, std::string>;
    EXPECT_EQ(outcome([](auto& wqe) { wqe.header.opcode = 0x33; }), Outcome(IONIC_STATUS_LOCAL_OPERATION, "bad-wqe"));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.header.count = 3; }), Outcome(IONIC_STATUS_BAD_SGL, "bad-wqe"));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.rdma.length = htobe32(99); }), Outcome(IONIC_STATUS_BAD_SGL, "bad-wqe"));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.header.flags |= htobe16(IONIC_WQE_INLINE); }),
              Outcome(IONIC_STATUS_LOCAL_OPERATION, "bad-wqe"));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.header.flags ^= htobe16(IONIC_WQE_COLOR); }), Outcome(0, "wqe-color"));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.header.index = 1; }), Outcome(0, "wqe-index"));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.rdma.payload.sges[0].lkey = IONIC_DMA_KEY; }),
              Outcome(IONIC_STATUS_LOCAL_PROTECTION, ""));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.rdma.rkey = IONIC_DMA_KEY; }), Outcome(IONIC_STATUS_REMOTE_ACCESS, ""));
    EXPECT_EQ(outcome([](auto& wqe) { wqe.rdma.remote_addr = htobe64(-50); }), Outcome(IONIC_STATUS_REMOTE_ACCESS, ""));
}

TEST_F(Strictness, DmaNeedsBusMastering) {
    connect();
    near.nic.write_config(PCI_COMMAND, bytes_of(uint16_t{PCI_COMMAND_MEMORY}));
    near.post(near.request(IONIC_V2_WRITE, data, 8, data));
    settle();
    EXPECT_EQ(seen(), "") << "that is how a driver stops a device that does not answer";
    EXPECT_GT(near.nic.chip().blocked_dma, 0U);
    EXPECT_EQ(wire.counters().frames, 0U);

    EXPECT_EQ(near.devcmd({.opcode = IONIC_CMD_RESET}), 0);
    EXPECT_EQ(near.devcmd({.lif = {.opcode = IONIC_CMD_LIF_INIT, .info_addr = Driver::info}}), 0);
    EXPECT_EQ(seen(), "dma-fault");
}

TEST_F(Strictness, ExpressWqesRingTheirOwnQueueThroughTheRightWindow) {
    ionic_admin_create_qp qp = Driver::usual_qp();
    qp.flags = htobe32(IONIC_QP_SQ_CMB);
    ASSERT_EQ(near.command(IONIC_ADMIN_CREATE_QP, qp), 0U);
    const auto store_doorbell = [&](ionic_cmb_kind window, uint64_t end, uint32_t index) {
        const uint64_t word = field_prep(IONIC_EXPRESS_QTYPE, uint8_t(QueueType::sq)) |
                              field_prep(IONIC_DOORBELL_QID, Driver::qp) |
                              field_prep(IONIC_EXPRESS_ACTION, IONIC_EXPRESS_SCHEDULE) | index;
        near.nic.write(IONIC_BAR_CMB, window * cmb_size + end - sizeof word, bytes_of(word));
        return std::pair{seen(), near.nic.rdma().endpoints().at(Driver::qp)->qp.parts.sq.express_wqes()};
    };
    using Outcome = std::pair<std::string, uint64_t>;
    EXPECT_EQ(store_doorbell(IONIC_CMB_PLAIN, Driver::sq + 64, 1), Outcome("", 0));
    EXPECT_EQ(store_doorbell(IONIC_CMB_EXPRESS_64, 64, 1), Outcome("express-doorbell", 0));
    EXPECT_EQ(store_doorbell(IONIC_CMB_EXPRESS_128, Driver::sq + 128, 1), Outcome("express-doorbell", 0));
    EXPECT_EQ(store_doorbell(IONIC_CMB_EXPRESS_64, Driver::sq + 64, 2), Outcome("express-doorbell", 0));
    EXPECT_EQ(store_doorbell(IONIC_CMB_EXPRESS_64, Driver::sq + 64, 1), Outcome("", 1));

    qp.id = 3;
    EXPECT_EQ(near.command(IONIC_ADMIN_CREATE_QP, qp), IONIC_ADMIN_BAD_ATTRIBUTE) << "the same part of the CMB";
}

TEST(Packets, TheReservedBitOfASyndromeIsNoPartOfItsTimer) {
    Rig rig;
    rig.connect();
    const Path& path = *rig.near.nic.rdma().endpoints().at(Driver::qp)->qp.attributes.path;
    std::array<uint8_t, 128> frame{};
    Packet packet{.traits = Packet::acknowledge | Packet::only, .syndrome = syndrome_reserved | rnr_nak | 6};
    const size_t size = end_frame(frame, path, begin_frame(frame, path, packet, 0));
    ASSERT_EQ(parse(Bytes(frame).first(size), packet), Parsed::good);
    EXPECT_EQ(packet.syndrome, rnr_nak | 6);
}

TEST(Interrupts, LeftoverCreditsFireOnlyAfterSomeWereReturned) {
    Scheduler scheduler;
    int messages = 0;
    const Credits rule = Credits::leftover;
    Interrupt block(scheduler, rule, [&] { ++messages; });
    const auto give_back = [&](uint32_t credits) {
        block.write(offsetof(ionic_interrupt_regs, credits), IONIC_CREDIT_UNMASK | credits);
    };
    block.write(offsetof(ionic_interrupt_regs, mask_on_assert), 1);
    for (int i = 0; i < 3; ++i) block.raise();
    EXPECT_EQ(messages, 0);
    for (const auto& [credits, total] : {std::pair{0, 1}, {0, 1}, {1, 2}, {2, 2}}) {
        give_back(credits);
        EXPECT_EQ(messages, total);
    }
}

TEST(Interrupts, AChangeOfRuleLosesNoEvent) {
    Scheduler scheduler;
    int messages = 0;
    Credits rule = Credits::ethernet;
    Interrupt block(scheduler, rule, [&] { ++messages; });
    const auto give_one_back = [&] { block.write(offsetof(ionic_interrupt_regs, credits), IONIC_CREDIT_UNMASK | 1); };
    block.write(offsetof(ionic_interrupt_regs, mask_on_assert), 1);
    block.write(offsetof(ionic_interrupt_regs, mask), 0);
    block.raise_for_rdma();
    give_one_back();

    rule = Credits::leftover;
    block.raise_for_rdma();
    block.raise_for_rdma();  // while the handler of the one before runs
    give_one_back();
    EXPECT_EQ(messages, 3);
}

TEST_F(Strictness, ControlCommandsTakeAnySpellingOrNameTheProblem) {
    connect();
    const auto answer = [&](const char* line) { return run_control_command(*this, line); };
    EXPECT_EQ(answer("  QP 0\t0x2 \r"), answer("qp 0 2"));
    EXPECT_TRUE(answer("qp 0 2").find(R"("state":"rts")") != std::string::npos);
    EXPECT_EQ(answer("Set Completions=EVERY"), "{}");
    EXPECT_EQ(options.completions, Completions::every);
    EXPECT_EQ(answer("qp 2 2"), R"({"error":"2: no such NIC"})");
    EXPECT_EQ(answer("qp 0 \"\xff"), "{\"error\":\"\\\"\xef\xbf\xbd: not a number\"}");
    for (const char* line : {"", "qp 0 3", "qp 0 -1", "qp 0 0x", "set loss=2", "set pipelines=1", "link 0 sideways"})
        EXPECT_TRUE(answer(line).starts_with(R"({"error":)")) << line;
    EXPECT_EQ(options.loss, 0);
}

}  // namespace
}  // namespace ionic::model
