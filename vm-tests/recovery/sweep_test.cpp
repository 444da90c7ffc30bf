// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A command fails or stalls, while the driver probes, recovers, changes the netdev, serves verbs or leaves.
// Afterwards the device works with all its features, and nothing is left over.
// With FAULT_SWEEP=1 each command takes its turn, and otherwise one that the seed picks.
#include <format>
#include <set>

#include "ionic-admin.h"
#include "ionic-commands.h"
#include "machine.hpp"

namespace tests {
namespace {

using Opcodes = std::set<int64_t>;

// Stalls, or else fails.
class Sweep : public FaultTest, public testing::WithParamInterface<bool> {
protected:
    struct Steps {
        std::function<void()> prepare = [] {}, act, finish = [] {};
    };

    void device_commands(const Steps& steps, const Opcodes& expected) {
        sweep(GetParam() ? "stall-command" : "fail-command", steps, expected);
    }

    void admin_commands(const Steps& steps, const Opcodes& expected) {
        sweep(GetParam() ? "stall-admin-command" : "fail-admin", steps, expected);
    }

    void expect_unbound() const {
        for (const char* child : {"driver", "net", "infiniband", "ptp", "msi_irqs"})
            EXPECT_FALSE(std::filesystem::exists(nic.function / child)) << child;
        EXPECT_FALSE(nic.masters_the_bus());
    }

    // Not during a recovery, in which the addresses could get other GID indices.
    void configure() const {
        await("the function", [&] { return nic.runs(); });
        await("the netdev to take its settings", [&] { return nic.configure(); });
    }

    // A probe either copes, or fails and leaves nothing behind.
    Steps probing() {
        return {.prepare = [this] { nic.unbind(); },
                .act =
                    [this] {
                        if (nic.bind()) expect_unbound();
                    },
                .finish =
                    [this] {
                        if (!std::filesystem::exists(nic.function / "driver")) verbs::check(nic.bind(), "bind");
                        configure();
                    }};
    }

    Steps leaving() {
        return {.act = [this] { nic.unbind(); },
                .finish =
                    [this] {
                        expect_unbound();
                        verbs::check(nic.bind(), "bind");
                        configure();
                    }};
    }

    Steps recovering() {
        return {.act = [this] {
            nic.tell("firmware # restart");
            await_health();
        }};
    }

private:
    [[nodiscard]] int64_t hits() const {
        return nic.count(GetParam() ? "faults/stalled_commands" : "faults/failed_commands");
    }

    // Returns whether there was such a command.
    bool hit(const std::string& option, unsigned turn, const Steps& steps) {
        SCOPED_TRACE(std::format("{}={}", option, turn));
        steps.prepare();
        const int64_t before = hits();
        nic.tell(std::format("set faulty-nic=# {}={}", option, turn));
        steps.act();
        model::command(std::format("set {}=0", option));
        steps.finish();
        await_health();
        nic.tell("firmware # release");  // a stalled command that is still there finds its memory gone
        expect_every_feature();
        await_ledger(idle);
        return hits() > before;
    }

    void expect_every_feature() const {
        Pair({.sq = Place::express, .rq = Place::express, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP})
            .expect_traffic();
        for (const std::string counter : {"tx_packets", "qp_tx_packets"})
            EXPECT_NE(nic.attribute("ports/1/hw_counters/" + counter), "") << counter;
    }

    void sweep(const std::string& option, const Steps& steps, const Opcodes& expected) {
        if (!setting("FAULT_SWEEP", 0)) {
            EXPECT_TRUE(hit(option, pick(1, expected.size()), steps));
            return;
        }
        Opcodes seen;
        unsigned turn = 1;
        // The network stack's own commands come when they will, so a pass can step over one of ours.
        for (int pass = 0; pass < 3 && !std::ranges::includes(seen, expected); ++pass)
            for (turn = 1; hit(option, turn, steps) && !HasFailure(); ++turn) seen.insert(nic.count("last_hit/opcode"));
        for (const int64_t opcode : expected) EXPECT_TRUE(seen.contains(opcode)) << "opcode " << opcode;
        std::cout << std::format("{}: {} commands, {} opcodes\n", option, turn - 1, seen.size());
    }
};

const Opcodes device_start{IONIC_CMD_RESET,          IONIC_CMD_IDENTIFY,       IONIC_CMD_LIF_IDENTIFY,
                           IONIC_CMD_DISCOVER_CMB,   IONIC_CMD_INIT,           IONIC_CMD_PORT_IDENTIFY,
                           IONIC_CMD_PORT_INIT,      IONIC_CMD_PORT_SETATTR,   IONIC_CMD_Q_IDENTIFY,
                           IONIC_CMD_LIF_INIT,       IONIC_CMD_Q_INIT,         IONIC_CMD_LIF_SETATTR,
                           IONIC_CMD_LIF_SETPHC,     IONIC_CMD_RX_FILTER_ADD,  IONIC_CMD_RDMA_RESET_LIF,
                           IONIC_CMD_RDMA_CREATE_EQ, IONIC_CMD_RDMA_CREATE_CQ, IONIC_CMD_RDMA_CREATE_ADMINQ};
const Opcodes admin_start{IONIC_ADMIN_STATS_HEADERS, IONIC_ADMIN_QP_STATS_HEADERS, IONIC_ADMIN_CREATE_CQ,
                          IONIC_ADMIN_CREATE_QP, IONIC_ADMIN_MODIFY_QP};

TEST_P(Sweep, DeviceCommandsOfAProbe) { device_commands(probing(), device_start); }

TEST_P(Sweep, AdminCommandsOfAProbe) { admin_commands(probing(), admin_start); }

TEST_P(Sweep, DeviceCommandsOfARecovery) { device_commands(recovering(), device_start); }

TEST_P(Sweep, AdminCommandsOfARecovery) { admin_commands(recovering(), admin_start); }

TEST_P(Sweep, DeviceCommandsOfARemoval) {
    device_commands(leaving(), {IONIC_CMD_RDMA_RESET_LIF, IONIC_CMD_Q_CONTROL, IONIC_CMD_LIF_SETATTR,
                                IONIC_CMD_LIF_RESET, IONIC_CMD_PORT_RESET, IONIC_CMD_RESET});
}

TEST_P(Sweep, AdminCommandsOfARemoval) { admin_commands(leaving(), {IONIC_ADMIN_DESTROY_QP, IONIC_ADMIN_DESTROY_CQ}); }

TEST_P(Sweep, DeviceCommandsOfTheNetdev) {
    const auto act = [] {
        shell(
            "ip -force -batch - 2>&1 <<E || true\n"
            "link set eth0 up\n"
            "link set eth0 mtu 9000\n"
            "link add link eth0 name tagged type vlan id 7\n"
            "link delete tagged\n"
            "link set eth0 down\nE\n");
    };
    device_commands({.prepare = [] { shell("ip link set eth0 down"); }, .act = act, .finish = [this] { configure(); }},
                    {IONIC_CMD_LIF_SETATTR, IONIC_CMD_Q_CONTROL, IONIC_CMD_Q_INIT, IONIC_CMD_RX_MODE_SET,
                     IONIC_CMD_RX_FILTER_ADD, IONIC_CMD_RX_FILTER_DEL});
}

void use_every_verb() try {
    const Side side({.sq = Place::cmb});
    const verbs::Address self = verbs::address_of(side.qp.get());
    verbs::connect(side.qp.get(), self);
    std::ignore = side.state();
    ibv_ah_attr route = verbs::route_to(self);
    own(ibv_create_ah(side.pd, &route), "ibv_create_ah");
    own(ibv_alloc_mw(side.pd, IBV_MW_TYPE_2), "ibv_alloc_mw");
    std::ignore = ibv_rereg_mr(side.memory.mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0);

    ibv_srq_init_attr shape{.attr = {.max_wr = 8, .max_sge = 1, .srq_limit = 1}};
    const auto srq = own(ibv_create_srq(side.pd, &shape), "ibv_create_srq");
    shape.attr.srq_limit = 1;
    verbs::check(ibv_modify_srq(srq.get(), &shape.attr, IBV_SRQ_LIMIT), "ibv_modify_srq");
    shell(std::format(
        "rdma statistic qp bind link ionic_0/1 lqpn {} 2>&1 && rdma statistic show link ionic_0/1 2>&1; true",
        self.qpn));
} catch (const std::system_error& error) {
    EXPECT_TRUE(error.code().value() == EINVAL || error.code().value() == EIO) << error.what();
}

TEST_P(Sweep, AdminCommandsOfTheVerbs) {
    admin_commands({.act = use_every_verb},
                   {IONIC_ADMIN_CREATE_CQ, IONIC_ADMIN_CREATE_QP, IONIC_ADMIN_CREATE_MR, IONIC_ADMIN_CREATE_AH,
                    IONIC_ADMIN_CREATE_SRQ, IONIC_ADMIN_MODIFY_QP, IONIC_ADMIN_QUERY_QP, IONIC_ADMIN_MODIFY_SRQ,
                    IONIC_ADMIN_STATS_VALUES, IONIC_ADMIN_QP_STATS_VALUES, IONIC_ADMIN_DESTROY_CQ,
                    IONIC_ADMIN_DESTROY_QP, IONIC_ADMIN_DESTROY_MR, IONIC_ADMIN_DESTROY_AH, IONIC_ADMIN_DESTROY_SRQ});
}

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::Bool(), [](const auto& info) { return info.param ? "Stall" : "Fail"; });

}  // namespace
}  // namespace tests
