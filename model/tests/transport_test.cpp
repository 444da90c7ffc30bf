// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The reliable transport sends the right packets at the right times, and recovers from each kind of gap.
#include "ionic-model.h"
#include "rig.hpp"

namespace ionic::model {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t source = Driver::data, target = Driver::data + 0x100000, counter = Driver::data + 0x200000;

uint64_t count(const Driver& driver, Counter which) { return driver.nic.rdma().counters()[which]; }

Packet parsed(Bytes frame) {
    Packet packet;
    EXPECT_EQ(parse(frame, packet), Parsed::good);
    return packet;
}

TEST(Transport, AMessageBecomesNumberedPacketsAcrossTheWrap) {
    Rig rig;
    rig.connect(mask24 - 1);
    std::vector<std::tuple<uint32_t, uint32_t, size_t>> packets;
    rig.wire.observer = [&](Bytes frame) {
        const Packet packet = parsed(frame);
        packets.emplace_back(packet.traits, packet.psn, packet.payload.size());
    };
    rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 2049, target));
    rig.settle();
    EXPECT_EQ(packets, (decltype(packets){{Packet::write | Packet::first, mask24 - 1, 1024},
                                          {Packet::write, mask24, 1024},
                                          {Packet::write | Packet::last, 0, 1},
                                          {Packet::acknowledge | Packet::only, 0, 0}}));
}

TEST(Transport, ACommandDoesNotOvertakeAnEarlierDoorbell) {
    Rig rig;
    rig.connect();
    rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 8, target));
    EXPECT_EQ(rig.near.command(IONIC_ADMIN_DESTROY_QP, ionic_admin_destroy{.id = Driver::qp}), 0U);
    rig.settle();
    EXPECT_EQ(count(rig.far, Counter::rx_packets), 1U);
}

TEST(Transport, AGapCostsOneNakAndNoTimeout) {
    Rig rig;
    rig.connect();
    rig.wire.filter = [frames = 0](Bytes) mutable { return ++frames == 3; };
    rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 8192, target));
    rig.settle();
    EXPECT_EQ(rig.near.poll().size(), 1U);
    EXPECT_EQ(count(rig.near, Counter::retransmissions), 6U);
    EXPECT_EQ(count(rig.near, Counter::ack_timeouts), 0U);
    EXPECT_EQ(count(rig.far, Counter::tx_packets), 2U);
}

TEST(Transport, AReadResumesAtItsLostPacket) {
    Rig rig;
    rig.connect();
    std::vector<std::pair<uint64_t, uint32_t>> requests;
    rig.wire.filter = [&, frames = 0](Bytes frame) mutable {
        if (const Packet packet = parsed(frame); packet.has(Packet::read))
            requests.emplace_back(packet.address, packet.length);
        return ++frames == 4;
    };
    rig.near.post(rig.near.request(IONIC_V2_READ, target, 5000, source));
    rig.settle();
    EXPECT_EQ(requests, (decltype(requests){{source, 5000}, {source + 2048, 2952}}));
    EXPECT_EQ(rig.near.poll().size(), 1U);
}

TEST(Transport, AnAtomicWhoseAnswerIsLostRunsOnce) {
    Rig rig;
    rig.connect();
    store(rig.far.at(counter, 8), 0, uint64_t{41});
    rig.wire.filter = [frames = 0](Bytes) mutable { return ++frames == 2; };
    rig.near.post(rig.near.request(IONIC_V2_FETCH_ADD, target, 8, counter));
    rig.settle();
    EXPECT_EQ(count(rig.far, Counter::rx_duplicates), 1U);
    EXPECT_EQ(load<uint64_t>(rig.near.at(target, 8)), 41U);
    EXPECT_EQ(load<uint64_t>(rig.far.at(counter, 8)), 42U);
}

TEST(Transport, AStaleReadOfAClosedRegionIsIgnored) {
    Rig rig;
    rig.connect();
    std::vector<uint8_t> request;
    rig.wire.observer = [&](Bytes frame) {
        if (parsed(frame).has(Packet::read)) request.assign(frame.begin(), frame.end());
    };
    rig.near.post(rig.near.request(IONIC_V2_READ, target, 8, source));
    rig.settle();
    ASSERT_EQ(rig.far.command(IONIC_ADMIN_DESTROY_MR, ionic_admin_destroy{Driver::key}), 0U);
    rig.near.nic.lif().port().transmit(request);
    rig.settle();
    EXPECT_EQ(count(rig.far, Counter::rx_duplicates), 1U);
    EXPECT_TRUE(rig.far.poll().empty());
}

TEST(Transport, ADuplicateIsNotAcknowledgedWithALaterReadsPsn) {
    Rig rig;
    rig.connect();
    std::vector<uint32_t> acks;
    rig.wire.filter = [&](Bytes frame) {
        const Packet packet = parsed(frame);
        if (packet.has(Packet::acknowledge)) acks.push_back(packet.psn);
        return packet.has(Packet::response) && rig.scheduler.now() == 0s;
    };
    rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 8, target));
    rig.near.post(rig.near.request(IONIC_V2_READ, target, 8, source));
    rig.settle();
    EXPECT_EQ(acks, (std::vector<uint32_t>{0, 0}));
}

TEST(Transport, PrefetchReadsASourceEarlyUnlessFenced) {
    for (const bool fenced : {false, true}) {
        Rig rig({.prefetch = true});
        rig.connect();
        rig.far.at(source, 1)[0] = 9;
        rig.near.post(rig.near.request(IONIC_V2_READ, source, 1, source));
        // Many turns of packets lie between the read and the write that uses its result.
        rig.near.post(rig.near.request(IONIC_V2_WRITE, counter, 100'000, counter));
        ionic_wqe write = rig.near.request(IONIC_V2_WRITE, source, 1, target);
        if (fenced) write.header.flags |= htobe16(IONIC_WQE_FENCE);
        rig.near.post(write);
        rig.settle();
        EXPECT_EQ(rig.far.at(target, 1)[0], fenced ? 9 : 0);
    }
}

// A write of 8 KiB to a relaxed region, every packet of which lands late.
struct LateWrite : Rig {
    static constexpr uint32_t relaxed_key = 0x200, size = 8192;

    LateWrite() : Rig({.reorder = 1}) {
        connect();
        EXPECT_EQ(far.command(IONIC_ADMIN_CREATE_MR,
                              ionic_admin_create_mr{.iova = target,
                                                    .length = size,
                                                    .key = relaxed_key,
                                                    .map = {.count = 1, .addr = target},
                                                    .flags = IONIC_MR_REMOTE_WRITE | IONIC_MODEL_MR_RELAXED}),
                  0U);
        std::ranges::fill(near.at(source, size), 7);
        ionic_wqe write = near.request(IONIC_V2_WRITE, source, size, target);
        write.rdma.rkey = htobe32(relaxed_key);
        near.post(write);
        settle(0s);
        EXPECT_FALSE(landed());
        EXPECT_TRUE(near.poll().empty());
    }

    bool landed() { return std::ranges::equal(near.at(source, size), far.at(target, size)); }
};

TEST(Reordering, TheCompletionWaitsForTheData) {
    LateWrite rig;
    rig.settle();
    EXPECT_TRUE(rig.landed());
    EXPECT_EQ(status_of(rig.near.poll().at(0)), 0U);
}

TEST(Reordering, NoOtherKindOfRequestOvertakes) {
    for (const ionic_v2_opcode opcode :
         {IONIC_V2_SEND, IONIC_V2_WRITE, IONIC_V2_WRITE_IMM, IONIC_V2_READ, IONIC_V2_FETCH_ADD}) {
        LateWrite rig;
        rig.far.post_receive(counter, 8);
        rig.near.post(rig.near.request(opcode, counter, 8, counter));
        rig.settle(0s);
        EXPECT_TRUE(rig.landed()) << opcode;
        EXPECT_EQ(be32toh(rig.near.poll().back().send.msn), 2U);
    }
}

TEST(Reordering, AWriteWhoseRegionGoesFirstFails) {
    LateWrite rig;
    ASSERT_EQ(rig.far.command(IONIC_ADMIN_DESTROY_MR, ionic_admin_destroy{LateWrite::relaxed_key}), 0U);
    rig.settle();
    EXPECT_FALSE(rig.landed());
    EXPECT_EQ(status_of(rig.near.poll().at(0)), IONIC_STATUS_REMOTE_ACCESS);
}

// Returns the time of each attempt, and checks the CQEs that end them.
std::vector<Time> attempts_until(Rig& rig, ionic_cqe_status status) {
    std::vector<Time> times;
    rig.wire.observer = [&](Bytes frame) {
        if (parsed(frame).has(Packet::send)) times.push_back(rig.scheduler.now());
    };
    rig.near.post(rig.near.request(IONIC_V2_SEND, source, 8));
    rig.settle();
    std::vector<std::pair<uint32_t, uint32_t>> cqes;
    for (const ionic_cqe& cqe : rig.near.poll()) cqes.emplace_back(type_of(cqe), status_of(cqe));
    EXPECT_EQ(cqes, (decltype(cqes){{IONIC_CQE_MSN, status},
                                    {IONIC_CQE_NPG, IONIC_STATUS_FLUSHED},
                                    {IONIC_CQE_RECV, IONIC_STATUS_FLUSHED}}));
    return times;
}

TEST(Transport, TimeoutsFollowTheAttributes) {
    Rig rig;
    rig.connect(0, 0x02);
    rig.options.loss = 1;
    EXPECT_EQ(attempts_until(rig, IONIC_STATUS_RETRIES_EXCEEDED),
              (std::vector<Time>{0ns, 4096ns * 1024, 4096ns * 2048}));
}

TEST(Transport, RnrWaitsFollowThePeersTimer) {
    Rig rig;
    rig.connect(0, 0x20);
    EXPECT_EQ(attempts_until(rig, IONIC_STATUS_RNR_RETRIES_EXCEEDED), (std::vector<Time>{0us, 1280us, 2560us}));
}

TEST(Transport, ARateLimitPacesThePackets) {
    Rig rig;
    rig.connect();
    const ionic_admin_modify_qp limit{.mask = htobe32(IBV_QP_RATE_LIMIT), .rate_limit = 8000, .id = Driver::qp};
    ASSERT_EQ(rig.near.command(IONIC_ADMIN_MODIFY_QP, limit), 0U);
    rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 1'000'000, target));
    rig.settle(990ms);
    EXPECT_TRUE(rig.near.poll().empty());
    rig.settle(20ms);
    EXPECT_EQ(rig.near.poll().size(), 1U);
}

TEST(Transport, TheIcrcCoversAllButWhatRoutersChange) {
    Rig rig;
    rig.connect();
    std::vector<uint8_t> frame;
    rig.wire.filter = [&](Bytes sent) { return frame.assign(sent.begin(), sent.end()), true; };
    rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 5, target));
    rig.settle(0s);
    constexpr size_t udp_checksum = 40, reserved = 46;
    for (size_t at = ETH_HLEN; at < frame.size(); ++at) {
        Packet packet;
        frame[at] ^= 0x10;
        EXPECT_EQ(parse(frame, packet) == Parsed::good, at == udp_checksum || at == udp_checksum + 1 || at == reserved)
            << at;
        frame[at] ^= 0x10;
        EXPECT_NE(parse(Bytes(frame).first(at), packet), Parsed::good) << at;
    }
}

}  // namespace
}  // namespace ionic::model
