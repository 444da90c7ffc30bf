// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Under each wire fault and their mix, checked data arrives exactly once and in order, or the request fails with the
// right status. Datagrams may be lost or repeated, but never have a wrong byte.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "control.hpp"
#include "rig.hpp"

namespace ionic::model {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t source = Driver::data, target = source + 0x100000, counter = target + 0x100000;
constexpr uint64_t overwritten = counter + 8;
constexpr uint32_t share = 40'000, most_requests = 0x100000 / share;

struct Weather {
    const char* name;
    const char* settings;
    uint64_t Wire::Counters::* evidence;
    bool harmless = false;  // no request may fail
};

const std::array weathers{
    Weather{"Loss", "loss=0.05", &Wire::Counters::lost},
    Weather{"Duplicates", "duplicate=0.3", &Wire::Counters::duplicated, true},
    Weather{"Swaps", "swap=0.05", &Wire::Counters::swapped},
    Weather{"Corruption", "corrupt=0.05", &Wire::Counters::corrupted},
    Weather{"Delay", "delay=1000", &Wire::Counters::delayed, true},
    Weather{"DelayBeyondTheTimeout", "delay=5000", &Wire::Counters::delayed, true},
    Weather{"Flaps", "flap=10 delay=500", &Wire::Counters::delayed},
    Weather{"Mix", "loss=0.02 duplicate=0.1 swap=0.02 corrupt=0.02 delay=300 flap=100", &Wire::Counters::duplicated},
    Weather{"Storm", "loss=0.3 duplicate=0.3 swap=0.3 corrupt=0.3 delay=300 flap=20", &Wire::Counters::corrupted},
};

void set(Rig& rig, const std::string& settings) { ASSERT_EQ(run_control_command(rig, "set " + settings), "{}"); }

struct Request {
    ionic_v2_opcode opcode;
    uint32_t size;
};

// One direction of a connection. Each request has its own share of memory at both ends, but for the small writes,
// which all put their number in one word.
class Direction {
public:
    Direction(Driver& from, Driver& to, std::vector<Request> requests, uint64_t base)
        : from_(from), to_(to), requests_(std::move(requests)), base_(base) {
        for (size_t i = 0; i < requests_.size(); ++i) {
            const auto [opcode, size] = requests_[i];
            std::ranges::generate(giver(i).at(source + place(i), size), std::minstd_rand(place(i) + 1));
            if (opcode == IONIC_V2_SEND) to.post_receive(target + place(i), size);
            from.post(opcode == IONIC_V2_FETCH_ADD ? from.request(opcode, target + place(i), 8, counter)
                      : opcode == IONIC_V2_READ    ? from.request(opcode, target + place(i), size, source + place(i))
                                                   : from.request(opcode, source + place(i), size, destination(i)));
        }
    }

    // Returns whether all requests succeeded.
    bool check(const std::vector<ionic_cqe>& here, const std::vector<ionic_cqe>& there) {
        const size_t done = count_successes(here);
        const size_t received = check_receives(there);
        size_t atomics = 0, sends = 0;
        std::optional<size_t> last_small;
        for (size_t i = 0; i < done; ++i) {
            sends += requests_[i].opcode == IONIC_V2_SEND;
            if (requests_[i].opcode == IONIC_V2_FETCH_ADD)
                RC_ASSERT(load<uint64_t>(from_.at(target + place(i), 8)) == atomics++);
            else if (destination(i) == overwritten)
                last_small = i;
            else
                RC_ASSERT(arrived(i));
        }
        // A request that failed may have run all the same, but not twice.
        const auto sum = load<uint64_t>(to_.at(counter, 8));
        RC_ASSERT(received >= sends);
        RC_ASSERT(sum >= atomics);
        RC_ASSERT(sum <= uint64_t(std::ranges::count(requests_, IONIC_V2_FETCH_ADD, &Request::opcode)));
        if (done == requests_.size() && last_small) RC_ASSERT(arrived(*last_small));
        return done == requests_.size();
    }

private:
    [[nodiscard]] uint64_t place(size_t i) const { return base_ + i * share; }
    [[nodiscard]] uint64_t destination(size_t i) const {
        return requests_[i].opcode == IONIC_V2_WRITE && requests_[i].size == 8 ? overwritten : target + place(i);
    }
    Driver& giver(size_t i) { return requests_[i].opcode == IONIC_V2_READ ? to_ : from_; }
    bool arrived(size_t i) {
        Driver& taker = requests_[i].opcode == IONIC_V2_READ ? from_ : to_;
        return std::ranges::equal(giver(i).at(source + place(i), requests_[i].size),
                                  taker.at(destination(i), requests_[i].size));
    }

    // Successes in order; then perhaps one request that ran out of retries, and the marker that flushes the rest.
    size_t count_successes(std::vector<ionic_cqe> cqes) {
        std::erase_if(cqes, [](const ionic_cqe& cqe) { return type_of(cqe) == IONIC_CQE_RECV; });
        size_t done = 0;
        auto cqe = cqes.begin();
        for (; cqe != cqes.end() && !status_of(*cqe); ++cqe) {
            RC_ASSERT(be32toh(cqe->send.msn) > done);
            done = be32toh(cqe->send.msn);
        }
        RC_ASSERT(cqes.end() - cqe == (done == requests_.size() ? 0 : 2));
        if (cqe != cqes.end()) {
            RC_ASSERT(status_of(cqe[0]) == IONIC_STATUS_RETRIES_EXCEEDED);
            RC_ASSERT(be32toh(cqe[0].send.msn) == done + 1);
            RC_ASSERT(status_of(cqe[1]) == IONIC_STATUS_FLUSHED);
        }
        return done;
    }

    size_t check_receives(const std::vector<ionic_cqe>& cqes) {
        size_t received = 0, i = 0;
        for (const ionic_cqe& cqe : cqes) {
            if (type_of(cqe) != IONIC_CQE_RECV || status_of(cqe) == IONIC_STATUS_FLUSHED) continue;
            while (requests_.at(i).opcode != IONIC_V2_SEND) ++i;
            RC_ASSERT(status_of(cqe) == 0U);
            RC_ASSERT(uint16_t(cqe.recv.index_time) == received++);
            RC_ASSERT(be32toh(cqe.status_or_length) == requests_[i].size);
            RC_ASSERT(arrived(i++));
        }
        return received;
    }

    Driver &from_, &to_;
    std::vector<Request> requests_;
    uint64_t base_;
};

std::vector<Request> some_requests() {
    const auto size = rc::gen::oneOf(rc::gen::just(8U), rc::gen::resize(100, rc::gen::inRange(0U, share)));
    const auto opcode = rc::gen::element(IONIC_V2_SEND, IONIC_V2_WRITE, IONIC_V2_READ, IONIC_V2_FETCH_ADD);
    return *rc::gen::container<std::vector<Request>>(*rc::gen::inRange(1U, most_requests / 2 + 1),
                                                     rc::gen::construct<Request>(opcode, size));
}

class BadWire : public testing::TestWithParam<Weather> {};

TEST_P(BadWire, AConnectionDeliversOnceAndInOrderOrRunsOutOfRetries) {
    uint64_t faults = 0, successes = 0, failures = 0;
    ASSERT_TRUE(rc::check([&] {
        Rig rig;
        rig.connect(*rc::gen::inRange<uint32_t>(mask24 - 300, mask24));
        set(rig, text(GetParam().settings, " seed=", *rc::gen::arbitrary<uint16_t>()));
        Direction out(rig.near, rig.far, some_requests(), 0), back(rig.far, rig.near, some_requests(), 0x80000);
        rig.settle(20s);
        const auto near = rig.near.poll(), far = rig.far.poll();
        for (const bool complete : {out.check(near, far), back.check(far, near)}) ++(complete ? successes : failures);
        RC_ASSERT(rig.seen().empty());
        faults += rig.wire.counters().*GetParam().evidence;
    }));
    EXPECT_GT(faults, 100U);
    if (GetParam().harmless) {
        EXPECT_EQ(failures, 0U);
    } else if (GetParam().name == std::string("Storm")) {
        EXPECT_GT(failures, 10U);
    } else {
        EXPECT_GT(successes, 3 * failures);
    }
}

TEST_P(BadWire, ADatagramNeverHasAWrongByte) {
    constexpr uint32_t count = 100, size = 1000, room = 2048, route_header = 40;
    Rig rig;
    ionic_admin_create_qp qp = Driver::usual_qp();
    qp.type = IONIC_QP_UD;
    for (Driver* driver : {&rig.near, &rig.far}) ASSERT_EQ(driver->command(IONIC_ADMIN_CREATE_QP, qp), 0U);
    rig.far.connect(rig.near);
    rig.near.connect(rig.far);  // which leaves the headers in its scratch page
    ASSERT_EQ(rig.near.command(IONIC_ADMIN_CREATE_AH,
                               ionic_admin_create_ah{.header_addr = Driver::scratch, .header_size = 42, .id = 1}),
              0U);
    set(rig, GetParam().settings);

    std::ranges::generate(rig.near.at(source, size_t{count} * size), std::minstd_rand(1));
    for (uint64_t i = 0; i < 2 * count; ++i) rig.far.post_receive(target + i * room, room);
    for (uint64_t i = 0; i < count; ++i) {
        ionic_wqe wqe = rig.near.request(IONIC_V2_SEND_IMM, source + i * size, size);
        wqe.header.operand = i;
        wqe.send.ah = htobe32(1);
        wqe.send.dest_qpn = wqe.send.qkey = htobe32(Driver::qp);
        rig.near.post(wqe);
        rig.settle(1ms);
    }
    rig.settle(1s);

    const auto arrivals = rig.far.poll();
    EXPECT_GT(arrivals.size(), 0U);
    EXPECT_GT(rig.wire.counters().*GetParam().evidence, 0U);
    for (const ionic_cqe& cqe : arrivals) {
        ASSERT_EQ(be32toh(cqe.status_or_length), route_header + size);
        EXPECT_TRUE(std::ranges::equal(rig.near.at(source + uint64_t{cqe.recv.operand} * size, size),
                                       rig.far.at(target + uint16_t(cqe.recv.index_time) * room + route_header, size)));
    }
}

INSTANTIATE_TEST_SUITE_P(Wire, BadWire, testing::ValuesIn(weathers), [](const auto& info) { return info.param.name; });

TEST(Wire, TheAnswerToAStaleReadDoesNotCountAgainstTheDepth) {
    Rig rig;
    rig.connect();
    std::vector<uint8_t> first;
    rig.wire.observer = [&](Bytes frame) {
        if (first.empty()) first.assign(frame.begin(), frame.end());
    };
    rig.near.post(rig.near.request(IONIC_V2_READ, target, 200'000, source));
    rig.settle();
    rig.near.nic.lif().port().transmit(first);
    for (int i = 0; i < 7; ++i) rig.near.post(rig.near.request(IONIC_V2_READ, target, 8, source));
    rig.settle();
    const ionic_cqe last = rig.near.poll().back();
    EXPECT_EQ(std::tuple(status_of(last), be32toh(last.send.msn)), std::tuple(0, 8));
}

TEST(Wire, ASeedRepeatsItsFaults) {
    const auto history = [](unsigned seed) {
        Rig rig({.seed = 99});
        rig.connect();
        set(rig, text("loss=0.05 duplicate=0.1 swap=0.1 corrupt=0.05 flap=50 seed=", seed));
        std::vector<Time> times;
        rig.wire.observer = [&](Bytes) { times.push_back(rig.scheduler.now()); };
        rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 100'000, target));
        rig.settle(1s);
        return times;
    };
    EXPECT_EQ(history(7), history(7));
    EXPECT_NE(history(7), history(8));
}

TEST(Wire, ADelayKeepsTheOrder) {
    Rig rig({.delay = 700});
    rig.connect();
    rig.near.post(rig.near.request(IONIC_V2_WRITE, source, 10'000, target));
    rig.settle(1399us);
    EXPECT_TRUE(rig.near.poll().empty());
    rig.settle(700us);
    EXPECT_EQ(rig.near.poll().size(), 1U);
    EXPECT_EQ(rig.far.nic.rdma().counters()[Counter::rx_out_of_sequence], 0U);
}

TEST(Wire, OnlyTheChosenLinkFlapsAndItEndsUp) {
    Rig rig;
    set(rig, "flap=100 faulty-nic=1");
    rig.settle(11s);
    const uint64_t flaps = rig.far.nic.chip().faults.counts[size_t(Fault::flaps)];
    EXPECT_NEAR(flaps, 100, 20);
    EXPECT_EQ(load<ionic_lif_info>(rig.far.at(Driver::info, page_size)).link_down_count, flaps);
    EXPECT_EQ(load<ionic_lif_info>(rig.near.at(Driver::info, page_size)).link_down_count, 0);
    while (rig.far.nic.lif().link().up()) rig.scheduler.run(*rig.scheduler.next());
    set(rig, "flap=0");
    EXPECT_TRUE(rig.far.nic.lif().link().up());
    EXPECT_FALSE(rig.scheduler.next());
}

}  // namespace
}  // namespace ionic::model
