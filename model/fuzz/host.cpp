// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Setting a host up, which must succeed whatever the input.
#include "host.hpp"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "ionic-model.h"

// The rig's expectations become findings.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
    GTEST_FLAG_SET(throw_on_failure, true);
    return 0;
}

namespace ionic::model::fuzz {
namespace {

constexpr uint16_t all_access =
    IONIC_MR_LOCAL_WRITE | IONIC_MR_REMOTE_WRITE | IONIC_MR_REMOTE_READ | IONIC_MR_REMOTE_ATOMIC | IONIC_MR_BIND;

Options some_options(Input& input) {
    Options options;
    options.firmware_version = input.one_of({2, 1});
    options.page_table_entries = 1024;
    options.completions = Completions(input.below(3));
    options.error_cqe = ErrorCqe(input.below(3));
    options.check_color = input.sometimes();
    options.prefetch = input.sometimes();
    options.loss = input.one_of({0.0, 0.0, 0.0, 0.25});
    options.reorder = input.one_of({0.0, 0.5});
    options.duplicate = options.swap = options.corrupt = input.one_of({0.0, 0.0, 0.0, 0.25});
    options.delay = input.one_of({0, 0, 0, 100});
    const auto habits = input.any<uint8_t>();
    options.flush_markers = !(habits & 1);
    options.error_events = habits & 2;
    options.receive_index = habits & 4 ? ReceiveIndex::slot : ReceiveIndex::echo;
    options.strict_arming = habits & 8;
    options.merge_tx = habits & 16;
    options.check_unmap = habits & 32;
    options.credits = Credits(habits >> 6);
    return options;
}

}  // namespace

Shape::Shape(Input& input)
    : type(input.one_of({IONIC_QP_RC, IONIC_QP_RC, IONIC_QP_UD})),
      stride_log2(IONIC_WQE_MIN_LOG2 + input.below(4)),
      flags(input.any<uint16_t>() &
            (IONIC_QP_SQ_SPEC | IONIC_QP_RQ_SPEC | IONIC_QP_GLOBAL_RKEY | IONIC_QP_SQ_CMB | IONIC_QP_PRIVILEGED)),
      psn(input.one_of({0, 0xfffffe})),
      shared_receives(input.sometimes()),
      tiny_cq(input.rarely()) {}

Host::Host(Input& input, const Shape& shape, Driver& driver, const Driver& peer)
    : input_(input), shape_(shape), driver_(driver) {
    std::ranges::fill(driver.at(Driver::data, page_size), 0xd5);
    write_headers(peer);
    set_up_ethernet();
    set_up_keys();
    set_up_queues();
    driver.connect(peer, shape.psn);
}

uint32_t Host::header_size(uint8_t profile) {
    return ETH_HLEN + (profile & IONIC_HEADER_VLAN_IPV4 ? vlan_tag_size : 0) +
           (profile & IONIC_HEADER_IPV6 ? sizeof(ip6_hdr) : sizeof(iphdr)) + sizeof(udphdr);
}

void Host::write_headers(const Driver& peer) {
    for (uint8_t profile = 0; profile <= IONIC_HEADER_VLAN_IPV6; ++profile) {
        uint64_t at = header_of(profile);
        const auto append = [&](const auto& part) { put(std::exchange(at, at + sizeof part), part); };
        append(std::array{peer.nic.lif().mac(), driver_.nic.lif().mac()});
        if (profile & IONIC_HEADER_VLAN_IPV4) append(htobe32(uint32_t{ETH_P_8021Q} << 16 | 5));
        if (profile & IONIC_HEADER_IPV6) {
            ip6_hdr header{};
            header.ip6_vfc = 6 << 4;
            header.ip6_nxt = IPPROTO_UDP;
            append(htobe16(ETH_P_IPV6));
            append(header);
        } else {
            append(htobe16(ETH_P_IP));
            append(iphdr{.ihl = sizeof(iphdr) / 4, .version = 4, .protocol = IPPROTO_UDP});
        }
        put(at + offsetof(udphdr, dest), htobe16(roce_port));
    }
}

Path Host::path_to_peer(uint8_t profile) {
    return {driver_.nic.chip().host, header_of(profile), header_size(profile), profile};
}

ionic_cmd Host::ethernet_queue(uint8_t type) {
    return {.queue_init = {.opcode = IONIC_CMD_Q_INIT,
                           .qtype = type,
                           .flags = IONIC_QINIT_INTERRUPT | IONIC_QINIT_ENABLE | IONIC_QINIT_SG,
                           .depth_log2 = depth_log2,
                           .ring_addr = ethernet_ring(type),
                           .comp_addr = ethernet_ring(type) + page_size,
                           .sg_addr = ethernet_ring(type) + 2 * page_size}};
}

void Host::set_up_ethernet() {
    for (uint8_t type = 0; type < IONIC_QTYPE_COUNT; ++type) EXPECT_EQ(driver_.devcmd(ethernet_queue(type)), 0);
    ionic_cmd features{.lif_attr = {.opcode = IONIC_CMD_LIF_SETATTR, .attr = IONIC_LIF_ATTR_FEATURES}};
    features.lif_attr.features = ~uint64_t{input_.any<uint8_t>()};
    EXPECT_EQ(driver_.devcmd(features), 0);
    const uint16_t mode = input_.any<uint8_t>() ^ IONIC_RX_MODE_UNICAST;
    EXPECT_EQ(driver_.devcmd({.rx_mode = {.opcode = IONIC_CMD_RX_MODE_SET, .mode = mode}}), 0);
}

void Host::set_up_keys() {
    constexpr uint64_t data = Driver::data;
    put(page_table, std::array{data + 2 * page_size, data, data + 3 * page_size, data + page_size});
    for (const ionic_admin_create_mr& region : std::initializer_list<ionic_admin_create_mr>{
             {.iova = data,
              .length = 4 * page_size,
              .key = paged_key,
              .map = {.count = 4, .addr = page_table},
              .flags = all_access | IONIC_MODEL_MR_RELAXED,
              .page_log2 = 12},
             {.key = fast_key, .map = {.count = 4}, .flags = IONIC_MR_OWN_KEY | IONIC_MR_INVALIDATABLE},
             {.key = window1_key, .flags = IONIC_MR_WINDOW},
             {.key = window2_key, .flags = IONIC_MR_WINDOW | IONIC_MR_INVALIDATABLE},
             {.iova = secret,
              .length = page_size,
              .pd = 1,
              .key = secret_key,
              .map = {.count = 1, .addr = secret},
              .flags = all_access}})
        EXPECT_EQ(driver_.command(IONIC_ADMIN_CREATE_MR, region), 0U);
}

// Chosen commands get an admin queue of their own, since they may leave it in any state.
void Host::set_up_queues() {
    constexpr uint32_t tiny_cq = 3;
    const auto create = [&](uint8_t opcode, uint32_t id, uint32_t bound_to, uint8_t depth, uint64_t address) {
        const uint8_t stride = opcode == IONIC_CMD_RDMA_CREATE_CQ ? IONIC_CQE_LOG2 : IONIC_ADMIN_STRIDE_LOG2;
        EXPECT_EQ(driver_.devcmd({.rdma_queue = {opcode, 0, 0, id, bound_to, 0, depth, stride, address}}), 0);
    };
    create(IONIC_CMD_RDMA_CREATE_CQ, answer_cq, 0, depth_log2, answers);
    create(IONIC_CMD_RDMA_CREATE_CQ, tiny_cq, 0, 2, tiny_cqes);
    create(IONIC_CMD_RDMA_CREATE_ADMINQ, command_queue, answer_cq, depth_log2, commands);

    const uint8_t profile = input_.below(4);
    EXPECT_EQ(driver_.command(IONIC_ADMIN_CREATE_AH, ionic_admin_create_ah{.header_addr = header_of(profile),
                                                                           .header_size = header_size(profile),
                                                                           .id = address_handle,
                                                                           .header_profile = profile}),
              0U);

    ionic_admin_create_qp qp = Driver::usual_qp();
    qp.type = shape_.type;
    qp.flags = htobe32(shape_.flags);
    qp.dbid = page();
    for (ionic_admin_work_queue* queue : {&qp.sq, &qp.rq}) {
        queue->depth_log2 = depth_log2;
        queue->stride_log2 = shape_.stride_log2;
        if (shape_.tiny_cq) queue->cq = tiny_cq;
    }
    if (shape_.shared_receives) {
        const ionic_admin_create_srq shared{.map_addr = Driver::rq,
                                            .map_count = 1,
                                            .dbid = qp.dbid,
                                            .limit = 1,
                                            .depth_log2 = depth_log2,
                                            .stride_log2 = shape_.stride_log2,
                                            .udma_mask = 1,
                                            .response_size = sizeof(ionic_id_response),
                                            .response_addr = results};
        EXPECT_EQ(driver_.command(IONIC_ADMIN_CREATE_SRQ, shared), 0U);
        qp.rq = {.cq = qp.rq.cq};
    }
    EXPECT_EQ(driver_.command(IONIC_ADMIN_CREATE_QP, qp), 0U);
}

uint32_t Host::some_key() {
    return input_.mostly<uint32_t>(
        {Driver::key, paged_key, fast_key, window1_key, window2_key, secret_key, IONIC_DMA_KEY});
}

uint64_t Host::some_address() {
    constexpr uint64_t data = Driver::data;
    return input_.mostly<uint64_t>(
        {data, data + 8, data + page_size - 3, data + Driver::data_size - 8, data - 1, secret, 0, -uint64_t{8}});
}

uint32_t Host::some_length() {
    return input_.mostly<uint32_t>({8, 0, 1, 100, mtu, mtu + 1, 2 * mtu, 3 * mtu + 7, 4 * page_size, 150 * mtu});
}

void Host::check_secret() {
    static constexpr std::array<uint8_t, page_size> zeros{};
    const bool trusted = shape_.flags & (IONIC_QP_PRIVILEGED | IONIC_QP_GLOBAL_RKEY);
    check(trusted || std::ranges::equal(driver_.at(secret, page_size), zeros), "another domain's memory is safe");
}

Scene::Scene(Input& input)
    : Rig(some_options(input)),
      input(input),
      shape(input),
      here(input, shape, near, far),
      there(input, shape, far, near) {
    EXPECT_EQ(seen(), "");
}

void Scene::run() {
    for (int turns = input.one_of({3, 1, 12}); turns > 0 && scheduler.next(); --turns) scheduler.run(*scheduler.next());
}

}  // namespace ionic::model::fuzz
