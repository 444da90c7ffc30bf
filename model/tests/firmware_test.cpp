// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Each firmware fault and each profile does what docs/model.md says, is counted, and blames the driver only for what
// it could know. The registers, the port and the Ethernet queues behave as public drivers expect of a card.
#include <nlohmann/json.hpp>

#include "command_line.hpp"
#include "control.hpp"
#include "pci/identity.hpp"
#include "rig.hpp"

namespace ionic::model {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr uint64_t data = Driver::data;
constexpr uint64_t done = IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, done);
constexpr uint64_t completion = IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, comp);
constexpr uint64_t window = IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, window);
constexpr uint64_t ring = 0x6000, completions = 0x7000;  // of the one Ethernet queue that a test starts
constexpr uint32_t ethernet_id = 16;
constexpr ionic_cmd nop{.opcode = IONIC_CMD_NOP};

class Device : public testing::Test, protected Rig {
protected:
    void control(const std::string& line) { ASSERT_EQ(run_control_command(*this, line), "{}"); }
    json status(unsigned nic = 0) { return json::parse(run_control_command(*this, "status"))["nics"][nic]; }

    template <class T>
    T read(uint64_t offset) {
        T value{};
        near.nic.read(IONIC_BAR_REGS, offset, writable_bytes_of(value));
        return value;
    }
    uint8_t firmware_status() { return read<uint8_t>(offsetof(ionic_info_regs, fw_status)); }
    bool answered(const ionic_cmd& command) {
        near.nic.write(IONIC_BAR_REGS, done, bytes_of(uint32_t{0}));
        near.devcmd(command);
        return read<uint32_t>(done);
    }

    void start_queue(uint8_t type) {
        ASSERT_EQ(near.devcmd({.queue_init = {.opcode = IONIC_CMD_Q_INIT,
                                              .qtype = type,
                                              .flags = IONIC_QINIT_ENABLE,
                                              .depth_log2 = 4,
                                              .ring_addr = ring,
                                              .comp_addr = completions}}),
                  0);
    }
    size_t ethernet_completions() {
        size_t count = 0;
        while (count < 16 && load<ionic_comp>(near.at(completions + count * 16, 16)).color & IONIC_COMP_COLOR) ++count;
        return count;
    }

    // Statistics go to `data`. It does not wait, unlike Driver::command.
    void post_statistics() {
        constexpr uint64_t slot = Driver::admin + 2 * 64;
        store(near.at(slot, 64), 0,
              ionic_admin_header{.opcode = IONIC_ADMIN_STATS_HEADERS, .length = sizeof(ionic_admin_stats)});
        store(near.at(slot, 64), sizeof(ionic_admin_header), ionic_admin_stats{.addr = data, .length = page_size});
        near.ring_admin(first_admin_queue, 3);
    }
    bool got_statistics() { return near.at(data, 1)[0]; }

    std::vector<ionic_cqe> write(uint32_t rkey = Driver::key) {
        ionic_wqe wqe = near.request(IONIC_V2_WRITE, data, 8, data);
        wqe.rdma.rkey = htobe32(rkey);
        near.post(wqe);
        settle();
        return near.poll();
    }
    size_t events() {
        size_t count = 0;
        while (be32toh(load<uint32_t>(near.at(Driver::events + 4 * count, 4))) & IONIC_EQE_COLOR) ++count;
        return count;
    }
    void arm(uint32_t count, uint32_t kind = IONIC_RING_ARM_ANY) {
        near.ring(QueueType::cq, Driver::cq, count, Driver::page, kind);
    }
};

TEST_F(Device, TheNthCommandFailsAndDoesNothing) {
    control("set fail-command=2 faulty-nic=0");
    EXPECT_EQ(far.devcmd(nop), 0);
    EXPECT_EQ(near.devcmd(nop), 0);
    EXPECT_EQ(near.devcmd({.opcode = IONIC_CMD_RESET}), IONIC_RC_ERROR);
    EXPECT_EQ(near.devcmd(nop), 0);
    EXPECT_EQ(status()["last_hit"], (json{{"kind", "device"}, {"opcode", IONIC_CMD_RESET}}));

    control("set fail-admin=1");
    EXPECT_NE(near.command(IONIC_ADMIN_DESTROY_MR, ionic_admin_destroy{Driver::key}), 0U);
    EXPECT_EQ(status()["objects"]["keys"], 1);
    EXPECT_EQ(status()["faults"]["failed_commands"], 2);
    EXPECT_EQ(status(1)["faults"]["failed_commands"], 0);
    EXPECT_EQ(seen(), "");
    near.ring(QueueType::sq, 99, 0);
    EXPECT_EQ(seen(), "doorbell-queue") << "the truth excuses nothing";
}

TEST_F(Device, AStalledCommandRunsWhenReleasedOrNever) {
    control("set stall-command=1");
    EXPECT_FALSE(answered({.opcode = IONIC_CMD_RESET}));
    EXPECT_TRUE(answered(nop));
    control("firmware 0 release");
    EXPECT_EQ(status()["objects"]["keys"], 1) << "the next command has replaced it";

    control("set stall-command=1");
    EXPECT_FALSE(answered({.opcode = IONIC_CMD_RESET}));
    control("firmware 0 release");
    EXPECT_TRUE(read<uint32_t>(done));
    EXPECT_EQ(status()["objects"]["keys"], 0);
    EXPECT_EQ(status()["faults"]["stalled_commands"], 2);
}

TEST_F(Device, AStalledCommandHoldsUpItsQueue) {
    start_queue(IONIC_QTYPE_ADMIN);
    control("set stall-command=2");
    for (int again = 0; again < 2; ++again) near.ring(QueueType::admin, ethernet_id, 3, 0);
    EXPECT_EQ(ethernet_completions(), 1U);
    control("firmware 0 release");
    EXPECT_EQ(ethernet_completions(), 3U);
}

TEST_F(Device, ALateCommandShowsUpADriverThatFreedItsMemory) {
    control("set stall-admin-command=1");
    post_statistics();
    EXPECT_FALSE(got_statistics());
    near.nic.chip().host.unmap_all();
    control("firmware 0 release");
    EXPECT_TRUE(seen().starts_with("dma-fault"));
}

TEST_F(Device, AResetEndsAStalledCommand) {
    control("set stall-admin-command=1");
    post_statistics();
    EXPECT_EQ(near.devcmd({.lif = {.opcode = IONIC_CMD_RDMA_RESET_LIF}}), 0);
    control("firmware 0 release");
    EXPECT_FALSE(got_statistics());
}

TEST_F(Device, CommandsCanBeSlowOrMustBeRepeated) {
    control("set command-delay=3000");
    EXPECT_FALSE(answered(nop));
    post_statistics();
    settle(2ms);
    EXPECT_FALSE(got_statistics());
    settle(4ms);
    EXPECT_TRUE(read<uint32_t>(done) && got_statistics());

    control("set command-delay=0 try-again=1");
    EXPECT_EQ(near.devcmd({.opcode = IONIC_CMD_RESET}), IONIC_RC_TRY_AGAIN);
    EXPECT_EQ(status()["objects"]["keys"], 1);
}

TEST_F(Device, AStoppedOneAnswersNothingButItsQueuesLive) {
    connect();
    control("firmware 0 stop");
    EXPECT_EQ(firmware_status(), 0x00);
    EXPECT_FALSE(answered({.opcode = IONIC_CMD_RESET}));
    EXPECT_EQ(status_of(write().at(0)), 0U);
    control("firmware 0 start");
    control("firmware 0 start");
    EXPECT_EQ(firmware_status(), 0x11);
    EXPECT_EQ(status()["objects"]["qps"], 0);
}

TEST_F(Device, ARestartIsAnnouncedAndExcusesTheDriverUntilItResets) {
    start_queue(IONIC_QTYPE_NOTIFY);
    control("firmware 0 restart");
    EXPECT_EQ(load<ionic_notify_event>(near.at(ring + page_size, 64)).code, IONIC_NOTIFY_RESET);
    EXPECT_EQ(firmware_status(), 0x11);
    near.ring(QueueType::tx, ethernet_id, 1, 0);
    EXPECT_EQ(seen(), "");
    EXPECT_EQ(status()["excused_violations"], 1);
    EXPECT_EQ(near.devcmd({.opcode = IONIC_CMD_RESET}), 0);
    near.ring(QueueType::tx, ethernet_id, 1, 0);
    EXPECT_EQ(seen(), "doorbell-queue");
}

TEST_F(Device, AVanishedNicReadsAllOnesAndComesBackUnconfigured) {
    const auto command_register = [&] {
        uint16_t value = 0;
        near.nic.read_config(PCI_COMMAND, writable_bytes_of(value));
        return value;
    };
    connect();
    control("vanish 0");
    EXPECT_EQ(std::tuple(firmware_status(), command_register()), std::tuple(0xff, 0xffff));
    EXPECT_TRUE(write().empty());
    far.post(far.request(IONIC_V2_WRITE, data, 8, data));
    settle();
    EXPECT_EQ(status_of(far.poll().at(0)), IONIC_STATUS_RETRIES_EXCEEDED);

    control("appear 0");
    EXPECT_EQ(std::tuple(firmware_status(), command_register()), std::tuple(0xff, 0)) << "its BARs are off";
    near.nic.write_config(PCI_COMMAND, bytes_of(uint16_t{PCI_COMMAND_MEMORY}));
    EXPECT_EQ(firmware_status(), 0x11);
    EXPECT_EQ(seen(), "");
}

TEST_F(Device, AFunctionLevelResetClearsConfigurationSpace) {
    near.nic.write_config(0x40 + PCI_EXP_DEVCTL, bytes_of(uint16_t{PCI_EXP_DEVCTL_BCR_FLR}));
    EXPECT_FALSE(near.nic.chip().host.enabled());
    EXPECT_EQ(firmware_status(), 0xff);
    EXPECT_EQ(status()["objects"]["keys"], 0);
}

TEST_F(Device, NonsenseInIdentityData) {
    const auto identify = [&](const char* settings) {
        control(settings);
        EXPECT_EQ(near.devcmd({.opcode = IONIC_CMD_LIF_IDENTIFY}), 0);
        return read<std::array<uint32_t, sizeof(ionic_lif_identity) / 4>>(window);
    };
    const auto truth = identify("set nonsense-identity=0"), lies = identify("set nonsense-identity=0.2 seed=5");
    size_t wrong = 0;
    for (size_t i = 0; i < truth.size(); ++i) wrong += truth[i] != lies[i];
    EXPECT_GT(wrong, 0U);
    EXPECT_EQ(status()["faults"]["nonsense_identity"], wrong);
    EXPECT_EQ(identify("set seed=5"), lies);
    EXPECT_NE(identify("set seed=6"), lies);
}

TEST_F(Device, NonsenseInCqesKeepsTheColourAndExcusesUntilForgiven) {
    connect();
    const ionic_cqe truth = write().at(0);
    control("set nonsense-cqe=1");
    for (uint32_t msn = 2; msn < 50; ++msn) {
        ionic_cqe expected = truth;
        expected.send.msn = htobe32(msn);
        const auto cqes = write();
        ASSERT_EQ(cqes.size(), 1U);
        EXPECT_FALSE(std::ranges::equal(bytes_of(cqes[0]), bytes_of(expected)));
    }
    EXPECT_EQ(status()["faults"]["nonsense_cqes"], 48);
    near.ring(QueueType::sq, 99, 0);
    EXPECT_EQ(seen(), "");
    control("forgive");
    near.ring(QueueType::sq, 99, 0);
    EXPECT_EQ(seen(), "doorbell-queue");
}

TEST_F(Device, NonsenseComesBeforeAnEvent) {
    connect();
    control("set nonsense-event=1");
    arm(1);
    write();
    ASSERT_EQ(events(), 2U);
    EXPECT_EQ(field_get(IONIC_EQE_QID, be32toh(load<uint32_t>(near.at(Driver::events + 4, 4)))), Driver::cq);
    EXPECT_EQ(status()["faults"]["nonsense_events"], 1);
}

TEST_F(Device, UnmappingALiveRegionIsAViolationOnRequest) {
    constexpr uint64_t far_away = 1 << 30;
    Chip& chip = near.nic.chip();
    const auto unmap_after = [&](auto step) {
        EXPECT_TRUE(chip.host.map(far_away, page_size, zeroed_pages(page_size), true));
        const ionic_admin_create_mr region{.length = 8, .key = 0x200, .map = {.count = 1, .addr = far_away}};
        EXPECT_EQ(near.command(IONIC_ADMIN_CREATE_MR, region), 0U);
        step();
        EXPECT_TRUE(chip.unmap(far_away, page_size));
        return seen();
    };
    const auto destroy = [&] { EXPECT_EQ(near.command(IONIC_ADMIN_DESTROY_MR, ionic_admin_destroy{0x200}), 0U); };
    control("set check-unmap=1");
    EXPECT_EQ(unmap_after(destroy), "");
    EXPECT_EQ(unmap_after([] {}), "unmapped-in-use");
    destroy();
    EXPECT_EQ(unmap_after([&] { near.nic.write_config(PCI_COMMAND, bytes_of(uint16_t{0})); }), "");
}

TEST_F(Device, AFailureWithoutMarkersButWithAnEvent) {
    connect();
    control("set flush-markers=0 error-events=1");
    const auto cqes = write(0xbad00);
    ASSERT_EQ(cqes.size(), 1U);
    EXPECT_EQ(status_of(cqes[0]), IONIC_STATUS_REMOTE_ACCESS);
    EXPECT_EQ(events(), 1U);
    EXPECT_TRUE(far.poll().empty());
}

TEST_F(Device, AReceiveCqeEchoesItsIndexOrNamesItsSlot) {
    connect();
    for (const auto& [settings, index] : {std::pair{"set receive-index=echo", 77}, {"set receive-index=slot", 1}}) {
        control(settings);
        far.post_receive(data, 8);
        for (const uint64_t slot : {0, 64}) far.at(Driver::rq + slot, 1)[0] = 77;
        near.post(near.request(IONIC_V2_SEND, data, 8));
        settle();
        EXPECT_EQ(uint16_t(far.poll().at(0).recv.index_time), index);
    }
}

TEST_F(Device, StrictArmingWantsANewCountAndLaterCqes) {
    connect();
    control("set strict-arming=1");
    for (const auto& [count, total] : {std::pair{1, 1U}, {1, 1U}, {2, 2U}}) {
        arm(count);
        write();
        EXPECT_EQ(events(), total);
    }
    near.post(near.request(IONIC_V2_WRITE, data, 8, 0));
    settle();
    arm(1, IONIC_RING_ARM_SOLICITED);
    EXPECT_EQ(events(), 2U);
}

TEST_F(Device, ElbaMissesDoorbells) {
    start_queue(IONIC_QTYPE_ADMIN);
    control("set asic=elba lost-doorbells=1");
    EXPECT_EQ(read<uint8_t>(offsetof(ionic_info_regs, asic)), IONIC_ASIC_ELBA);
    near.ring(QueueType::admin, ethernet_id, 1, 0);
    post_statistics();
    EXPECT_FALSE(ethernet_completions() || got_statistics());
    EXPECT_EQ(status()["faults"]["lost_doorbells"], 2);
    control("restore");
    near.ring(QueueType::admin, ethernet_id, 1, 0);
    post_statistics();
    EXPECT_TRUE(ethernet_completions() && got_statistics());
}

TEST_F(Device, TxCompletionsMerge) {
    start_queue(IONIC_QTYPE_TX);
    for (size_t i = 0; i < 6; ++i)
        store(near.at(ring, page_size), i * sizeof(ionic_tx_desc),
              ionic_tx_desc{.command = field_prep(IONIC_TX_ADDRESS, data), .length = 60});
    near.ring(QueueType::tx, ethernet_id, 2, 0);
    control("set merge-tx=1");
    near.ring(QueueType::tx, ethernet_id, 6, 0);
    ASSERT_EQ(ethernet_completions(), 3U);
    EXPECT_EQ(load<ionic_tx_comp>(near.at(completions + 2 * 16, 16)).index, 5);
}

TEST_F(Device, RdmaCanDependOnTheReceiveMode) {
    connect();
    control("set filter-rdma=1");
    const ionic_cmd unicast{.rx_mode = {.opcode = IONIC_CMD_RX_MODE_SET, .mode = IONIC_RX_MODE_UNICAST}};
    for (Driver* driver : {&near, &far}) EXPECT_EQ(driver->devcmd(unicast), 0);
    EXPECT_EQ(status_of(write().at(0)), 0U);
    EXPECT_EQ(far.devcmd({.rx_mode = {.opcode = IONIC_CMD_RX_MODE_SET}}), 0);
    EXPECT_EQ(status_of(write().at(0)), IONIC_STATUS_RETRIES_EXCEEDED);
}

TEST(Interrupts, EachRuleFiresDifferently) {
    // After three events and the first message: for no credits, for one of them, and for too many.
    const auto messages_for = [](Credits rule) {
        Scheduler scheduler;
        std::string messages;
        Interrupt block(scheduler, rule, [&] { messages.back() = 'y'; });
        block.write(offsetof(ionic_interrupt_regs, mask_on_assert), 1);
        for (int i = 0; i < 3; ++i) block.raise_for_rdma();
        for (const uint32_t credits : {0, 0, 1, 5}) {
            messages += 'n';
            block.write(offsetof(ionic_interrupt_regs, credits), IONIC_CREDIT_UNMASK | credits);
        }
        return std::pair{messages, int16_t(block.read(offsetof(ionic_interrupt_regs, credits)))};
    };
    using Outcome = std::pair<std::string, int16_t>;
    EXPECT_EQ(messages_for(Credits::leftover), Outcome("ynyn", -3));
    EXPECT_EQ(messages_for(Credits::level), Outcome("yyyn", -3));
    EXPECT_EQ(messages_for(Credits::edge), Outcome("ynnn", -3));
    EXPECT_EQ(messages_for(Credits::ethernet), Outcome("ynnn", -6));
}

TEST_F(Device, ThePortsPageAndAttributesFollowItsSettings) {
    const auto port = [&](uint8_t opcode, uint8_t attribute, uint32_t value = 0) {
        EXPECT_EQ(near.devcmd({.port = {.opcode = opcode, .attr = attribute, .value = value, .info_addr = ring}}), 0);
        return read<ionic_comp>(completion).value;
    };
    port(IONIC_CMD_PORT_INIT, 0);
    EXPECT_EQ(port(IONIC_CMD_PORT_GETATTR, IONIC_PORT_ATTR_SPEED), link_speed);
    port(IONIC_CMD_PORT_SETATTR, IONIC_PORT_ATTR_FEC, 2);
    port(IONIC_CMD_PORT_SETATTR, IONIC_PORT_ATTR_STATE, IONIC_PORT_ADMIN_DOWN);
    const auto page = load<ionic_port_info>(near.at(ring, page_size));
    EXPECT_EQ(std::tuple(page.config.fec, page.config.state, page.link),
              std::tuple(2, IONIC_PORT_ADMIN_DOWN, IONIC_LINK_DOWN));
    EXPECT_EQ(near.devcmd({.opcode = IONIC_CMD_RESET}), 0);
    EXPECT_EQ(port(IONIC_CMD_PORT_GETATTR, IONIC_PORT_ATTR_STATE), IONIC_PORT_ADMIN_UP);
}

TEST_F(Device, EthernetAndAdminIndicesMayNotGoBack) {
    start_queue(IONIC_QTYPE_RX);
    for (const uint32_t index : {5, 5, 4}) near.ring(QueueType::rx, ethernet_id, index, 0);
    EXPECT_EQ(seen(), "queue-overrun");
    control("set stall-admin-command=1");
    post_statistics();
    near.ring(QueueType::rdma_admin, first_admin_queue, 2, 0);
    EXPECT_EQ(seen(), "queue-overrun");
}

TEST_F(Device, EthernetCountsItsDmaErrors) {
    constexpr uint64_t unmapped = 1 << 30;
    start_queue(IONIC_QTYPE_TX);
    store(near.at(ring, page_size), 0, ionic_tx_desc{.command = field_prep(IONIC_TX_ADDRESS, unmapped), .length = 60});
    near.ring(QueueType::tx, ethernet_id, 1, 0);

    start_queue(IONIC_QTYPE_RX);
    store(near.at(ring, page_size), 0, ionic_rx_desc{.length = 60, .addr = unmapped});
    near.ring(QueueType::rx, ethernet_id, 1, 0);
    EXPECT_EQ(near.devcmd({.rx_mode = {.opcode = IONIC_CMD_RX_MODE_SET, .mode = IONIC_RX_MODE_PROMISCUOUS}}), 0);
    store(far.at(data, 60), 0, broadcast_mac);
    far.nic.lif().port().transmit(far.at(data, 60));
    settle();

    const ionic_lif_stats stats = load<ionic_lif_info>(near.at(Driver::info, page_size)).stats;
    EXPECT_EQ(std::tuple(stats.tx_dropped.dma_errors, stats.rx_dropped.dma_errors), std::tuple(1, 1));
    EXPECT_EQ(seen(), "dma-fault dma-fault");
}

TEST_F(Device, OneDoorbellDoesNotBufferAWholeRingOfFrames) {
    constexpr uint32_t frames = 4000;
    ASSERT_EQ(near.devcmd({.queue_init = {.opcode = IONIC_CMD_Q_INIT,
                                          .qtype = IONIC_QTYPE_TX,
                                          .flags = IONIC_QINIT_ENABLE,
                                          .depth_log2 = 12,
                                          .ring_addr = data,
                                          .comp_addr = data + 0x10000}}),
              0);
    for (size_t i = 0; i < frames; ++i)
        store(near.at(data, 0x10000), i * sizeof(ionic_tx_desc), ionic_tx_desc{.length = 60});
    near.ring(QueueType::tx, ethernet_id, frames, 0);
    EXPECT_LT(near.nic.chip().stats.tx.cast[IONIC_UNICAST].packets, 100U);
    settle();
    EXPECT_EQ(wire.counters().frames, frames);
}

TEST_F(Device, CommandsNameOnlyWhatExists) {
    for (const uint8_t opcode : {IONIC_CMD_LIF_RESET, IONIC_CMD_RDMA_RESET_LIF})
        EXPECT_EQ(near.devcmd({.lif = {.opcode = opcode, .lif = 1}}), IONIC_RC_BAD_ARGUMENT);
    EXPECT_EQ(near.devcmd({.queue_init = {.opcode = IONIC_CMD_Q_INIT, .dbid = doorbell_pages, .depth_log2 = 4}}),
              IONIC_RC_BAD_ARGUMENT);
    ionic_admin_create_qp qp = Driver::usual_qp();
    qp.flags = htobe32(IONIC_QP_SQ_CMB | IONIC_QP_RQ_CMB);
    qp.rq.map.addr = qp.sq.map.addr + page_size;
    EXPECT_EQ(near.command(IONIC_ADMIN_CREATE_QP, qp), IONIC_ADMIN_BAD_ATTRIBUTE) << "its rings overlap";
    EXPECT_EQ(seen(), "bad-command bad-command bad-command bad-admin-command");
}

TEST_F(Device, ABadSettingNamesItsCauseAndChangesNothing) {
    for (const auto& [line, complaint] :
         std::initializer_list<std::pair<const char*, const char*>>{{"set loss=0.5 swap=nan", "nan is not a share"},
                                                                    {"set loss=0.5 corrupt=5%", "5% is not a share"},
                                                                    {"set loss=0.5 delay=-1", "--delay"},
                                                                    {"set fail-command=1.5", "--fail-command"},
                                                                    {"set loss=", "not NAME=VALUE"},
                                                                    {"set loss 0.5", "not NAME=VALUE"},
                                                                    {"set qps=16", "not an option that can change"},
                                                                    {"set credits=all", "leftover"},
                                                                    {"set lost-doorbells=0.1", "needs asic=elba"},
                                                                    {"set faulty-nic=2", "no such NIC"},
                                                                    {"set faulty-nic=some", "neither a number"},
                                                                    {"firmware 0 explode", "not stop, start"},
                                                                    {"vanish 2", "no such NIC"}})
        EXPECT_NE(run_control_command(*this, line).find(complaint), std::string::npos) << line;
    EXPECT_EQ(options.loss, 0);
}

TEST(Arguments, LimitsThatDoNotFitTogetherAreRefused) {
    const auto accepted = [](std::vector<const char*> arguments) {
        arguments.insert(arguments.begin(), {"ionic-model", "--nic=unused"});
        return parse_command_line(int(arguments.size()), arguments.data()).index() == 0;
    };
    EXPECT_TRUE(accepted({"--qps=32", "--udma-shift=4", "--first-cq=64", "--Asic=Elba", "--lost-doorbells=1"}));
    EXPECT_FALSE(accepted({"--qps=16", "--udma-shift=4"}));
    EXPECT_FALSE(accepted({"--first-cq=8"}));
    EXPECT_FALSE(accepted({"--event-queues=1"}));
    EXPECT_FALSE(accepted({"--firmware-version=1", "--huge-pages=0"}));
}

}  // namespace
}  // namespace ionic::model
