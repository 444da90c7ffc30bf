// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// UD works through both posting interfaces, and both transports work over every kind of address.
#include <arpa/inet.h>
#include <net/if.h>

#include <thread>

#include "support.hpp"

namespace tests {
namespace {

constexpr size_t grh_size = sizeof(ibv_grh);

Owner<ibv_ah> make_ah(const Side& side, ibv_ah_attr route) {
    return own(ibv_create_ah(side.pd, &route), "ibv_create_ah");
}

void send(const Side& from, const Side& to, ibv_ah* ah, size_t length, uint32_t key = qkey) {
    Request request(IBV_WR_SEND, from, to, grh_size, length);
    request.wr.ud = {ah, to.qp->qp_num, key};
    request.post();
}

ibv_wc expect_datagram(const Side& from, const Side& to, ibv_ah* ah, size_t length) {
    scribble(from.memory.subspan(grh_size, length), length + from.shape.nic);
    to.receive(0, grh_size + length);
    send(from, to, ah, length);
    from.success();
    const ibv_wc arrival = to.success();
    EXPECT_EQ(std::tuple(arrival.byte_len, arrival.src_qp), std::tuple(grh_size + length, from.qp->qp_num));
    EXPECT_TRUE(arrival.wc_flags & IBV_WC_GRH);
    EXPECT_TRUE(std::ranges::equal(from.memory.subspan(grh_size, length), to.memory.subspan(grh_size, length)));
    return arrival;
}

TEST(Datagram, EverySizeUpToTheMtuAndNoMore) {
    const Pair pair({.type = IBV_QPT_UD});
    const auto ah = make_ah(pair.near, verbs::route_to(verbs::address_of(pair.far.qp.get())));
    for (const size_t length : {0, 1, 1023, 4096}) expect_datagram(pair.near, pair.far, ah.get(), length);
    send(pair.near, pair.far, ah.get(), 4097);
    EXPECT_EQ(pair.near.completion().status, IBV_WC_LOC_LEN_ERR);

    // Only the send queue has failed, and it can be restarted.
    EXPECT_EQ(pair.near.state(), IBV_QPS_SQE);
    const auto back = make_ah(pair.far, verbs::route_to(verbs::address_of(pair.near.qp.get())));
    expect_datagram(pair.far, pair.near, back.get(), 10);
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_SQE};
    ASSERT_EQ(ibv_modify_qp(pair.near.qp.get(), &attributes, IBV_QP_STATE | IBV_QP_CUR_STATE), 0);
    expect_datagram(pair.near, pair.far, ah.get(), 10);
}

TEST(Datagram, AWrongQkeyIsDropped) {
    const Pair pair({.type = IBV_QPT_UD});
    const auto ah = make_ah(pair.near, verbs::route_to(verbs::address_of(pair.far.qp.get())));
    pair.far.receive(0, 100);
    send(pair.near, pair.far, ah.get(), 8, qkey + 1);
    pair.near.success();
    EXPECT_TRUE(pair.far.stays_quiet());
}

TEST(Datagram, ThroughTheExtendedInterface) {
    const Pair pair({.type = IBV_QPT_UD, .send_ops = IBV_QP_EX_WITH_SEND_WITH_IMM});
    const auto ah = make_ah(pair.near, verbs::route_to(verbs::address_of(pair.far.qp.get())));
    ibv_qp_ex* qp = ibv_qp_to_qp_ex(pair.near.qp.get());
    std::array<uint8_t, 5> data{1, 2, 3, 4, 5};
    for (uint32_t i = 0; i < 2; ++i) pair.far.receive(100 * i, 100);
    ibv_wr_start(qp);
    qp->wr_flags = 0;
    for (uint32_t i = 0; i < 2; ++i) {
        // The address and the data may come in either order.
        ibv_wr_send_imm(qp, i);
        if (i == 0) ibv_wr_set_ud_addr(qp, ah.get(), pair.far.qp->qp_num, qkey);
        ibv_wr_set_inline_data(qp, data.data(), data.size());
        if (i == 1) ibv_wr_set_ud_addr(qp, ah.get(), pair.far.qp->qp_num, qkey);
    }
    ASSERT_EQ(ibv_wr_complete(qp), 0);
    for (uint32_t i = 0; i < 2; ++i) {
        EXPECT_EQ(pair.far.success().imm_data, i);
        EXPECT_TRUE(std::ranges::equal(data, pair.far.memory.subspan(100 * i + grh_size, data.size())));
    }
}

int gid_index(const Side& side, const char* address, const std::string& interface) {
    ibv_gid wanted{};
    inet_pton(AF_INET6, address, &wanted);
    for (int tries = 0; tries < 200; ++tries, std::this_thread::sleep_for(50ms)) {
        std::array<ibv_gid_entry, 16> table{};
        const ssize_t count = ibv_query_gid_table(side.context.get(), table.data(), table.size(), 0);
        for (const ibv_gid_entry& entry : std::span(table).first(std::max<ssize_t>(count, 0)))
            if (std::ranges::equal(entry.gid.raw, wanted.raw) &&
                entry.ndev_ifindex == if_nametoindex(interface.c_str()))
                return int(entry.gid_index);
    }
    throw std::runtime_error(std::string("no GID for ") + address);
}

// `suffix` names a VLAN's interfaces.
void expect_both_transports(const char* near_address, const char* far_address, const std::string& suffix) {
    const Pair rc({}, {.state = IBV_QPS_RESET}), ud({.type = IBV_QPT_UD});
    const int near = gid_index(rc.near, near_address, "eth0" + suffix),
              far = gid_index(rc.far, far_address, "eth1" + suffix);
    verbs::connect(rc.near.qp.get(), verbs::address_of(rc.far.qp.get(), far), {.gid_index = near});
    verbs::connect(rc.far.qp.get(), verbs::address_of(rc.near.qp.get(), near), {.gid_index = far});
    rc.expect_traffic(10000);

    // The reply's address comes from the header that the first message arrived with.
    const auto there = make_ah(ud.near, verbs::route_to(verbs::address_of(ud.far.qp.get(), far), near));
    ibv_wc arrival = expect_datagram(ud.near, ud.far, there.get(), 500);
    ibv_ah_attr route{};
    ASSERT_EQ(ibv_init_ah_from_wc(ud.far.context.get(), 1, &arrival, reinterpret_cast<ibv_grh*>(ud.far.memory.data()),
                                  &route),
              0);
    EXPECT_EQ(route.grh.sgid_index, far);
    expect_datagram(ud.far, ud.near, make_ah(ud.far, route).get(), 600);
}

TEST(Addresses, Ipv4) { expect_both_transports("::ffff:192.0.2.1", "::ffff:192.0.2.2", ""); }

TEST(Addresses, Ipv6) {
    // Link-local addresses appear up to a second after their GIDs, which matters just after boot.
    shell("for _ in $(seq 30); do ping -c 1 -W 1 fe80::1d:d8ff:fe00:2%eth0 && exit; sleep 0.2; done; exit 1");
    expect_both_transports("fe80::1d:d8ff:fe00:1", "fe80::1d:d8ff:fe00:2", "");
}

TEST(Addresses, Vlan) {
    shell("vm-tests/verbs/vlan add");
    expect_both_transports("::ffff:198.51.100.1", "::ffff:198.51.100.2", ".7");
    expect_both_transports("2001:db8::1", "2001:db8::2", ".7");
    shell("vm-tests/verbs/vlan delete");
}

}  // namespace
}  // namespace tests
