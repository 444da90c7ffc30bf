// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Whatever the wire does, an application gets each byte once and in order, or a request that ran out of retries and
// then flushes. test_wire.py sets the model's seed.
#include "support.hpp"

namespace tests {
namespace {

struct Weather {
    const char* name;
    const char* settings;
    bool survivable = true;
};

void await_links() {
    shell(
        "until ping -q -c 1 -W 1 -I eth0 192.0.2.2 && ! grep -q DOWN /sys/class/infiniband/*/ports/1/state;"
        " do sleep 0.05; done");
}

// From when the addresses are resolved until the end of the test.
class BadWire : public testing::TestWithParam<Weather> {
protected:
    static void begin() { model::command(std::string("set ") + GetParam().settings); }
    void TearDown() override {
        model::command("set loss=0 duplicate=0 swap=0 corrupt=0 delay=0 flap=0");
        await_links();
    }
};

constexpr size_t share = 12'000, requests = 60;
constexpr size_t counter = requests * share;
constexpr std::array opcodes{IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD};

ibv_wr_opcode opcode_of(size_t id) { return opcodes[(id + id / 7) % opcodes.size()]; }
size_t size_of(size_t id) { return opcode_of(id) == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : 1 + id * 7919 % share; }
std::span<uint8_t> part(const Side& side, size_t id) { return side.memory.subspan(id * share, size_of(id)); }
uint64_t word(const Side& side, size_t offset) { return *reinterpret_cast<uint64_t*>(&side.memory[offset]); }

bool has_pattern(std::span<const uint8_t> bytes, unsigned seed) {
    std::vector<uint8_t> expected(bytes.size());
    scribble(expected, seed);
    return std::ranges::equal(bytes, expected);
}

TEST_P(BadWire, AConnectionDeliversOnceAndInOrderOrFails) {
    const Pair pair({.memory = counter + 8}, {.mtu = IBV_MTU_1024, .psn = 0xffffc0, .timeout = 11});
    const auto& [near, far] = pair;
    begin();
    uint64_t atomics_posted = 0;
    for (size_t id = 0; id < requests; ++id) {
        scribble(part(opcode_of(id) == IBV_WR_RDMA_READ ? far : near, id), id);
        if (opcode_of(id) == IBV_WR_SEND) far.receive(id * share, share, id);
        Request request = pair.request(opcode_of(id), id * share, size_of(id), id);
        if (opcode_of(id) == IBV_WR_ATOMIC_FETCH_AND_ADD) {
            request.wr.atomic.remote_addr = far.memory.address(counter);
            request.wr.atomic.compare_add = 1;
            ++atomics_posted;
        }
        request.post();
    }

    uint64_t atomics = 0;
    size_t id = 0;
    for (; id < requests; ++id) {
        const ibv_wc done = near.completion();
        ASSERT_EQ(done.wr_id, id);
        if (done.status != IBV_WC_SUCCESS) {
            ASSERT_EQ(done.status, IBV_WC_RETRY_EXC_ERR);
            break;
        }
        if (opcode_of(id) == IBV_WR_ATOMIC_FETCH_AND_ADD)
            ASSERT_EQ(word(near, id * share), atomics++);
        else
            ASSERT_TRUE(has_pattern(part(near, id), id) && has_pattern(part(far, id), id)) << id;
        if (opcode_of(id) != IBV_WR_SEND) continue;
        const ibv_wc arrival = far.success();
        ASSERT_EQ(std::tuple(arrival.wr_id, arrival.byte_len), std::tuple(id, size_of(id)));
    }
    EXPECT_EQ(id == requests, GetParam().survivable) << id << " requests succeeded";
    while (++id < requests) {
        const ibv_wc flushed = near.completion();
        ASSERT_EQ(std::tuple(flushed.wr_id, flushed.status), std::tuple(id, IBV_WC_WR_FLUSH_ERR));
    }
    // A request that failed may have run all the same, but not twice.
    EXPECT_GE(word(far, counter), atomics);
    EXPECT_LE(word(far, counter), atomics_posted);
}

TEST_P(BadWire, ADatagramNeverHasAWrongByte) {
    constexpr size_t count = 150, size = 2000, room = sizeof(ibv_grh) + size;
    const Pair pair({.type = IBV_QPT_UD, .cap = {count, 2 * count, 1, 1, 0}, .memory = 2 * count * room});
    const auto& [near, far] = pair;
    ibv_ah_attr route = verbs::route_to(verbs::address_of(far.qp.get()));
    const auto handle = own(ibv_create_ah(near.pd, &route), "ibv_create_ah");
    for (size_t id = 0; id < 2 * count; ++id) far.receive(id * room, room, id);
    begin();
    for (uint32_t id = 0; id < count; ++id) {
        scribble(near.memory.first(size), id);
        Request request = pair.request(IBV_WR_SEND_WITH_IMM, 0, size, id);
        request.imm_data = id;
        request.wr.ud = {handle.get(), far.qp->qp_num, qkey};
        ASSERT_EQ(pair.run(request), IBV_WC_SUCCESS);
    }

    size_t arrived = 0;
    while (const auto arrival = verbs::poll(far.cq.get(), arrived ? quiet_time : 30s)) {
        ASSERT_EQ(std::tuple(arrival->status, arrival->wr_id, arrival->byte_len),
                  std::tuple(IBV_WC_SUCCESS, arrived++, room));
        ASSERT_TRUE(has_pattern(far.memory.subspan(arrival->wr_id * room + sizeof(ibv_grh), size), arrival->imm_data));
    }
    EXPECT_GT(arrived, 0U);
}

INSTANTIATE_TEST_SUITE_P(Wire, BadWire,
                         testing::Values(Weather{"lost", "loss=0.03"}, Weather{"duplicated", "duplicate=0.2"},
                                         Weather{"swapped", "swap=0.03"}, Weather{"corrupted", "corrupt=0.03"},
                                         Weather{"delayed", "delay=12000"}, Weather{"flaps", "flap=60 delay=4000"},
                                         Weather{"mix", "loss=0.01 duplicate=0.1 swap=0.02 corrupt=0.01 delay=500"},
                                         Weather{"storm", "loss=0.5 duplicate=0.2 swap=0.3 corrupt=0.5", false}),
                         [](const auto& info) { return info.param.name; });

TEST(Wire, APulledCableFailsOneRequestAndFlushesTheRestUntilTheQpIsReset) {
    const Pair pair({}, {.timeout = 10});
    pair.near.receive(0, 8, 9);
    model::command("link 1 down");
    for (uint64_t id = 0; id < 3; ++id) pair.request(IBV_WR_RDMA_WRITE, 0, 8, id).post();
    std::map<uint64_t, ibv_wc_status> statuses;
    for (int i = 0; i < 4; ++i) {
        const ibv_wc done = pair.near.completion();
        statuses[done.wr_id] = done.status;
    }
    model::command("link 1 up");
    EXPECT_EQ(
        statuses,
        (decltype(statuses){
            {0, IBV_WC_RETRY_EXC_ERR}, {1, IBV_WC_WR_FLUSH_ERR}, {2, IBV_WC_WR_FLUSH_ERR}, {9, IBV_WC_WR_FLUSH_ERR}}));

    await_links();
    for (const Side* side : {&pair.near, &pair.far}) side->move_to(IBV_QPS_RESET);
    pair.connect();
    pair.expect_traffic();
}

}  // namespace
}  // namespace tests
