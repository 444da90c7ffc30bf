// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Traffic and events on any number of CPUs, and with a NIC in another network namespace.
#include <fcntl.h>
#include <sched.h>

#include <deque>
#include <future>

#include "host_support.hpp"

namespace tests {
namespace {

TEST(Cpus, EachHasAVectorThatRaisesEventsFromBothPipelines) {
    Pair pair;
    Side& far = pair.far;
    ASSERT_EQ(far.context->num_comp_vectors, std::thread::hardware_concurrency());
    for (int vector = 0; vector < far.context->num_comp_vectors; ++vector) {
        for (const uint8_t pipeline : {IONIC_UDMA_MASK_LOW, IONIC_UDMA_MASK_HIGH}) {
            ASSERT_EQ(ionic_dv_pd_set_udma_mask(far.pd, pipeline), 0);
            far.qp.reset();
            far.cq = own(ibv_create_cq(far.context.get(), 8, nullptr, far.channel.get(), vector), "ibv_create_cq");
            far.qp = far.make_qp(far.qp_attributes());
            pair.near.move_to(IBV_QPS_RESET);
            pair.connect();
            ASSERT_EQ(ibv_req_notify_cq(far.cq.get(), 0), 0);
            pair.expect_traffic();
            EXPECT_TRUE(far.notified()) << "vector " << vector;
        }
    }
}

TEST(Cpus, EightProcessesSetUpAndMoveDataAtOnce) {
    std::deque<Child> children;
    for (unsigned i = 0; i < 8; ++i) {
        children.emplace_back([i] {
            pin(0, i);
            for (int round = 0; round < 2; ++round) Pair({}, {.timeout = 18}).expect_traffic(20'000);
        });
    }
    for (Child& child : children) EXPECT_TRUE(child.succeeds());
}

// NIC 1 goes to the namespace "tenant", while NIC 0 stays with the host.
class Namespaces : public testing::Test {
protected:
    static void await(const std::string& condition) {
        shell("timeout 60 sh -c 'until " + condition + "; do sleep 0.05; done' 2>/dev/null");
    }

    static void await_tenants_port() {
        await(
            "ip netns exec tenant grep -q ACTIVE /sys/class/infiniband/ionic_1/ports/1/state && "
            "ip netns exec tenant grep -q c000:0202 /sys/class/infiniband/ionic_1/ports/1/gids/1");
    }

    // The mode can change only while the host's is the only namespace, and deleted ones linger.
    static void hand_over(bool exclusively) {
        if (exclusively) await("rdma system set netns exclusive");
        shell("ip netns add tenant");
        if (exclusively) shell("rdma dev set ionic_1 netns tenant");
        shell(
            "ip link set eth1 netns tenant && ip -n tenant address add 192.0.2.2/24 dev eth1 && "
            "ip -n tenant link set eth1 up");
        await_tenants_port();
    }

    static bool host_has_the_device() { return access("/sys/class/infiniband/ionic_1", F_OK) == 0; }

    // Only a thread enters the namespace, so that the context does not keep it alive.
    void connect_to_tenant() {
        std::async(std::launch::async, [&] {
            const int tenant = open("/run/netns/tenant", O_RDONLY);
            verbs::check(setns(tenant, CLONE_NEWNET) | close(tenant) ? errno : 0, "setns");
            far.emplace(Shape{.nic = 1, .sq = Place::express});
        }).get();
        near.emplace();
        verbs::connect(near->qp.get(), verbs::address_of(far->qp.get()));
        verbs::connect(far->qp.get(), verbs::address_of(near->qp.get()));
    }

    // The bytes arrive if, and only if, the status says so.
    ibv_wc_status write() {
        scribble(near->memory, ++writes_);
        Request(IBV_WR_RDMA_WRITE, *near, *far, 0, near->memory.size()).post();
        const ibv_wc_status status = near->completion().status;
        EXPECT_EQ(std::ranges::equal(near->memory, far->memory), status == IBV_WC_SUCCESS);
        return status;
    }

    static void delete_tenant() {
        shell("[ ! -e /run/netns/tenant ] || ip netns delete tenant");
        await("[ -e /sys/class/net/eth1 -a -e /sys/class/infiniband/ionic_1 ]");
    }

    void TearDown() override {
        near.reset();
        far.reset();
        delete_tenant();
        await("rdma system set netns shared");
        shell("load-driver");
        Pair().expect_traffic();
    }

    std::optional<Side> near, far;

private:
    unsigned writes_ = 0;
};

TEST_F(Namespaces, ASharedDeviceFollowsItsNetdevThereAndBack) {
    hand_over(false);
    EXPECT_TRUE(host_has_the_device());
    connect_to_tenant();
    EXPECT_EQ(write(), IBV_WC_SUCCESS);

    delete_tenant();
    EXPECT_TRUE(gets_event(*far, IBV_EVENT_PORT_ERR));
    write();  // the firmware decides whether a connection outlives its netdev's address
}

TEST_F(Namespaces, AnExclusiveDeviceStaysWithItsTenantUntilThatIsDeleted) {
    const std::string function = shell("printf %s $(realpath /sys/class/infiniband/ionic_1/device)");
    hand_over(true);
    EXPECT_THROW(Side({.nic = 1}), std::runtime_error);
    connect_to_tenant();
    EXPECT_EQ(write(), IBV_WC_SUCCESS);

    shell("echo 1 >" + function + "/reset");
    EXPECT_TRUE(gets_event(*far, IBV_EVENT_DEVICE_FATAL));
    await_tenants_port();
    EXPECT_FALSE(host_has_the_device());
    connect_to_tenant();
    EXPECT_EQ(write(), IBV_WC_SUCCESS);

    delete_tenant();
    EXPECT_TRUE(gets_event(*far, IBV_EVENT_DEVICE_FATAL));
    EXPECT_EQ(write(), IBV_WC_RETRY_EXC_ERR);
}

}  // namespace
}  // namespace tests
