// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The C++ API on a device: inline calls, command lists against a plain memory model, fills, and ordering.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <atomic>
#include <ionic/ionic.hpp>

#include "support.hpp"

namespace tests {
namespace {

using ionic::Ordering;

// A QP on the first NIC, connected to one in a domain of the second.
template <ionic::Place place = ionic::Place::granted>
struct Link {
    explicit Link(Ordering ordering = Ordering::strict, uint32_t sends = 255)
        : far("ionic_1", ordering), qp(near, cq, {.sends = sends}) {
        qp.connect(peer.address());
        peer.connect(qp.address());
    }

    ionic::Domain near{"ionic_0"}, far;
    ionic::CompletionQueue<> cq{near, 1024}, far_cq{far, 1024};
    ionic::QueuePair<ionic::Locking::shared, place> qp;
    ionic::QueuePair<> peer{far, far_cq};
};

struct Memory : verbs::Pages {
    Memory(const ionic::Domain& domain, size_t size, ionic::RegionOptions options = {.access = ionic::remote_access})
        : Pages(size), region(domain, std::span<uint8_t>(*this), options) {}

    [[nodiscard]] uint64_t word(size_t index = 0) const {
        return std::atomic_ref(reinterpret_cast<uint64_t*>(data())[index]).load();
    }

    ionic::Region region;
};

template <class Work>
std::string complaint(Work work) try {
    work();
    return "no complaint";
} catch (const ionic::Error& error) {
    return error.what();
}

#define EXPECT_COMPLAINT(words, statement) \
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, complaint([&] { statement; }))

template <ionic::Place place>
void expect_each_operation(Place expected) {
    const Link<place> link(Ordering::strict, 8);
    const Memory near(link.near, 64), far(link.far, 64);
    const auto local = near.region.local<uint64_t>();
    const auto remote = far.region.remote<uint64_t>();
    for (uint64_t round = 1; round <= 30; ++round) {
        link.peer.receive(far.region.local<uint64_t>().at(1), 1).check();
        link.peer.receive(far.region.local<uint64_t>().at(1), 2).check();
        link.qp.write(round, remote.at(0), {.signaled = false}).check();
        link.qp.fetch_add(local.at(0), remote.at(0), 100, {.signaled = false}).check();
        link.qp.compare_swap(local.at(1), remote.at(0), round + 100, 7, {.signaled = false}).check();
        link.qp.read(local.at(2), remote.at(0), {.id = round}).check();
        ASSERT_EQ(link.cq.wait().wr_id, round);
        link.qp.send(local.at(1)).check();
        link.qp.write_with_immediate(local.at(0), remote.at(2), 9).check();
        link.cq.wait(), link.cq.wait(), link.far_cq.wait();
        ASSERT_EQ(be32toh(link.far_cq.wait().imm_data), 9U);
        ASSERT_EQ(std::tuple(near.word(0), near.word(1), near.word(2), far.word(1), far.word(2)),
                  std::tuple(round, round + 100, 7, round + 100, round));
    }
    EXPECT_EQ(model::qp(link.qp.verbs()).sq, expected);
}

TEST(Api, EachOperationInEachPlace) {
    expect_each_operation<ionic::Place::host>(Place::host);
    expect_each_operation<ionic::Place::cmb>(Place::cmb);
    expect_each_operation<ionic::Place::express>(Place::express);
    expect_each_operation<ionic::Place::granted>(Place::express);
}

TEST(Api, AdoptedQueuesMixWithVerbs) {
    const Pair pair({.sq = Place::cmb});
    const auto stranger = pair.near.make_qp(pair.near.qp_attributes());
    verbs::connect(stranger.get(), verbs::address_of(stranger.get()));
    const ionic::QueuePair qp(pair.near.qp.get());
    const ionic::CompletionQueue cq(pair.near.cq.get());
    const ionic::Remote<uint64_t> words{pair.far.memory.address(), 100, pair.far.memory.mr->rkey};
    for (uint64_t id = 0; id < 300; id += 3) {
        qp.write(id, words.at(0), {.id = id}).check();
        pair.request(IBV_WR_RDMA_READ, 0, 8, id + 1).post();
        ASSERT_EQ(pair.near.success().wr_id, id);
        ASSERT_EQ(cq.wait().wr_id, id + 1);
        ASSERT_EQ(*reinterpret_cast<uint64_t*>(pair.near.memory.data()), id);
        verbs::post_send(stranger.get(), Request(IBV_WR_RDMA_WRITE, pair.near, pair.near, 64, 8, id + 2));
        ASSERT_EQ(cq.wait().qp_num, stranger->qp_num);
    }
    EXPECT_COMPLAINT("needs a thread domain", ionic::QueuePair<ionic::Locking::none>{pair.near.qp.get()});
    EXPECT_COMPLAINT("needs a thread domain", ionic::CompletionQueue<ionic::Locking::none>{pair.near.cq.get()});
    EXPECT_COMPLAINT("not in the place",
                     (ionic::QueuePair<ionic::Locking::shared, ionic::Place::host>{pair.near.qp.get()}));
    ionic::detail::QueuePairState* state = nullptr;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "rebuild",
                        ionic_adopt_qp(pair.near.qp.get(), ionic::detail::layout_version + 1, {}, {}, &state));
}

TEST(Api, ErrorsSayWhatWhereAndWhy) {
    Link link(Ordering::relaxed, 8);
    const Memory near(link.near, 64), far(link.far, 64);
    const std::string on_qp = " on QP " + std::to_string(link.qp.number());
    EXPECT_COMPLAINT("no such RDMA device", ionic::Domain("ionic_9"));
    EXPECT_COMPLAINT("relaxed domain", ionic::QueuePair(link.far, link.far_cq, {.ordered_writes = true}));
    EXPECT_COMPLAINT("posting write 5" + on_qp,
                     link.qp.write(near.region.local(), far.region.remote().slice(1, 63), {.id = 5}).check());

    // A command that is refused leaves no trace.
    ionic::CommandList list(link.near, link.qp);
    auto stale = far.region.remote();
    stale.key ^= 1;
    list.emit_fill(far.region.remote(), 1, 64);
    EXPECT_COMPLAINT("outside", list.emit_fill(far.region.remote(), 1, 65));
    EXPECT_COMPLAINT("outside", list.emit_read(near.region.local().slice(0, 63), far.region.remote()));
    EXPECT_COMPLAINT("Loopback", list.emit_fill(near.region.local(), 1, 8));
    EXPECT_COMPLAINT("too many", list.emit_fill(ionic::Remote<>{0, ~0ULL, 1, ionic::remote_access}, 1, ~0ULL));
    EXPECT_COMPLAINT("does not allow", list.emit_fill(ionic::Remote<>{0, 8, 1, 0}, 1, 8));
    ionic::run(list, link.cq);
    EXPECT_EQ(far.word(7), 0x100000001U);
    list.emit_copy(stale, near.region.local());
    list.emit_fill(far.region.remote(), 2, 64);
    EXPECT_COMPLAINT("command 1 (emit_copy)" + on_qp + ": remote access error", ionic::run(list, link.cq));
}

TEST(Api, ALoopbackOpensNothing) {
    const ionic::Domain domain("ionic_0");
    const ionic::Loopback loopback(domain);
    ibv_qp_attr attributes{};
    ibv_qp_init_attr initial{};
    ASSERT_EQ(ibv_query_qp(loopback.endpoint().verbs(), &attributes, IBV_QP_ACCESS_FLAGS, &initial), 0);
    EXPECT_EQ(attributes.qp_access_flags & verbs::remote_access, 0U);
}

// Applies random commands to a list and to a copy of memory. `near` and `target` are the same for a Loopback.
template <ionic::Side side>
void check_random_list(ionic::CommandList& list, const ionic::CompletionQueue<>& cq, const Memory& near,
                       const Memory& target) {
    constexpr bool local = side == ionic::Side::local;
    scribble(near, *rc::gen::arbitrary<unsigned>());
    scribble(target, *rc::gen::arbitrary<unsigned>());
    std::vector<uint8_t> near_copy(near.begin(), near.end()), far_copy(target.begin(), target.end());
    auto& target_copy = local ? near_copy : far_copy;
    const ionic::View<std::byte, side> there{target.address(), target.size(), target.region.remote().key,
                                             target.region.remote().access};
    const auto words = [](auto view, size_t offset) {
        return ionic::View<uint64_t, decltype(view)::where>{view.address + offset, 1, view.key, view.access};
    };

    // Each command has cells of its own until the next fence, which frees them all. The last cell takes the fences.
    constexpr size_t cell = 6000, cells = 10;
    std::vector<std::function<void()>> effects;
    std::vector<size_t> unused;
    const auto pick = [&](size_t room) {
        const size_t chosen = *rc::gen::inRange<size_t>(0, unused.size()), number = unused[chosen];
        unused.erase(unused.begin() + chosen);
        return number * cell + *rc::gen::resize(100, rc::gen::inRange<size_t>(0, cell - room + 1));
    };
    for (size_t left = *rc::gen::inRange<size_t>(0, 150); left > 0; --left) {
        const auto value = *rc::gen::arbitrary<uint64_t>();
        if (unused.size() < 2) {
            list.emit_fence(words(there, cells * cell), value);
            effects.emplace_back([&, value] { std::memcpy(&target_copy[cells * cell], &value, sizeof value); });
            unused = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
        }
        const size_t size = *rc::gen::inRange<size_t>(0, *rc::gen::element(40, 5000)), to = pick(size + 16),
                     from = pick(size + 16);
        const int kind = *rc::gen::resize(100, rc::gen::inRange(0, local ? 3 : 5));
        if (kind == 0) {
            list.emit_fill(there.slice(to, size), uint32_t(value), size);
            effects.emplace_back([=, &target_copy] {
                for (size_t i = 0; i < size; ++i) target_copy[to + i] = uint8_t(value >> i % 4 * 8);
            });
        } else if (kind == 1) {
            list.emit_copy(there.slice(to, size), near.region.local().slice(from, size));
            effects.emplace_back(
                [=, &near_copy, &target_copy] { std::copy_n(&near_copy[from], size, &target_copy[to]); });
        } else if (kind == 2) {
            std::vector<uint8_t> data(size % 100);
            scribble(data, value);
            list.emit_write(there.slice(to, size), std::as_bytes(std::span(data)));
            effects.emplace_back([=, &target_copy] { std::ranges::copy(data, &target_copy[to]); });
        } else if (kind == 3) {
            list.emit_read(near.region.local().slice(to, size), target.region.remote().slice(from, size));
            effects.emplace_back(
                [=, &near_copy, &target_copy] { std::copy_n(&target_copy[from], size, &near_copy[to]); });
        } else {
            const size_t result = (to + 7) / 8 * 8, word = (from + 7) / 8 * 8;
            list.emit_fetch_add(words(near.region.local(), result), words(target.region.remote(), word), value);
            effects.emplace_back([=, &near_copy, &target_copy] {
                auto& sum = *reinterpret_cast<uint64_t*>(&target_copy[word]);
                *reinterpret_cast<uint64_t*>(&near_copy[result]) = std::exchange(sum, sum + value);
            });
        }
    }
    for (int replay = 0; replay < 2; ++replay) {
        ionic::run(list, cq);
        for (const auto& effect : effects) effect();
        RC_ASSERT(std::ranges::equal(near, near_copy) && std::ranges::equal(target, target_copy));
    }
}

RC_GTEST_PROP(Lists, RemoteOnesActLikePlainMemory, (bool relaxed)) {
    Link<ionic::Place::host> link(relaxed ? Ordering::relaxed : Ordering::strict, 8);
    const Memory near(link.near, 1 << 16), far(link.far, 1 << 16);
    ionic::CommandList list(link.near, link.qp);
    check_random_list<ionic::Side::remote>(list, link.cq, near, far);
}

RC_GTEST_PROP(Lists, LocalOnesActLikePlainMemory, ()) {
    ionic::Domain domain("ionic_0");
    const ionic::Loopback loopback(domain);
    const Memory memory(domain, 1 << 16, {});
    ionic::CommandList list(domain, loopback);
    check_random_list<ionic::Side::local>(list, loopback.cq(), memory, memory);
}

// Fills start at an odd address, and have a guard byte at each end.
template <class Engine, class View>
void expect_fills(ionic::Domain& domain, const Engine& engine, const ionic::CompletionQueue<>& cq, View view,
                  std::span<uint8_t> memory) {
    const uint64_t largest = memory.size() - 4096;
    for (const uint64_t size : std::initializer_list<uint64_t>{1, 2, 3, 24, 25, 4097, 262145, 600002, largest}) {
        const uint32_t value = 0x11223344 + size % 97;
        ionic::CommandList list(domain, engine);
        list.emit_fill(view.slice(3, size), value, size);
        ionic::run(list, cq);
        const size_t head = std::min<size_t>(size, 4);
        EXPECT_TRUE(!memory[2] && !memory[3 + size] && !std::memcmp(&memory[3], &value, head) &&
                    !std::memcmp(&memory[3], &memory[3 + head], size - head))
            << size;
    }
}

class Fills : public testing::TestWithParam<uint64_t> {};

TEST_P(Fills, Local) {
    ionic::Domain domain("ionic_0");
    const ionic::Loopback loopback(domain);
    const Memory memory(domain, GetParam() + 4096, {});
    expect_fills(domain, loopback, loopback.cq(), memory.region.local(), memory);
}

TEST_P(Fills, Remote) {
    Link link;
    const Memory memory(link.far, GetParam() + 4096);
    expect_fills(link.near, link.qp, link.cq, memory.region.remote(), memory);
}

TEST_P(Fills, DmaBuf) {
    ionic::Domain domain("ionic_0");
    const ionic::Loopback loopback(domain);
    const DmaBuf buffer(GetParam() + 4096);
    const ionic::Region region(domain, ionic::DmaBuf{buffer.fd, 0, buffer.size()});
    expect_fills(domain, loopback, loopback.cq(), region.local(), buffer);
}

INSTANTIATE_TEST_SUITE_P(OneGib, Fills, testing::Values(1ULL << 30));
INSTANTIATE_TEST_SUITE_P(Beyond4Gib, Fills, testing::Values((4ULL << 30) + (1 << 20)));

// The model must be reordering.
class Signals : public testing::TestWithParam<uint64_t> {};

TEST_P(Signals, NeverOvertakeTheirData) {
    Link<ionic::Place::host> link(Ordering::relaxed);
    EXPECT_EQ(std::pair(link.near.ordering_in_effect(), link.far.ordering_in_effect()),
              std::pair(Ordering::strict, Ordering::relaxed));
    EXPECT_EQ(ibv_query_qp_data_in_order(link.peer.verbs(), IBV_WR_RDMA_WRITE, 0), 0);
    const Memory source(link.near, 512), old(link.near, 8), data(link.far, 512), counter(link.far, 8);
    const Memory relaxed_word(link.far, 8), strict_word(link.far, 8, {.access = ionic::remote_access, .strict = true});
    const uint64_t before = model::counter(1, "reordered_writes");
    for (uint64_t round = 1; round <= GetParam(); ++round) {
        scribble(source, 3 * round);
        link.qp
            .put_with_signal(source.region.local(), data.region.remote(), old.region.local<uint64_t>(),
                             counter.region.remote<uint64_t>())
            .check();
        while (counter.word() != round) continue;
        ASSERT_EQ(std::memcmp(source.data(), data.data(), 512), 0);
        link.cq.wait();

        for (const Memory* word : {&relaxed_word, &strict_word}) {
            scribble(source, 3 * round + 1 + (word == &strict_word));
            ionic::CommandList list(link.near, link.qp);
            list.emit_copy(data.region.remote(), source.region.local());
            list.emit_fence(word->region.remote<uint64_t>(), round);
            bool seen = false;
            for (ionic::Submission run(list); !run.done() || !seen;) {
                seen = word->word() == round;
                if (seen) {
                    ASSERT_EQ(std::memcmp(source.data(), data.data(), 512), 0);
                }
                ibv_wc completion;
                if (!link.cq.poll({&completion, 1}).empty()) run.take(completion);
            }
        }
    }
    EXPECT_GT(model::counter(1, "reordered_writes"), before);
}

INSTANTIATE_TEST_SUITE_P(Few, Signals, testing::Values(1000));
INSTANTIATE_TEST_SUITE_P(Many, Signals, testing::Values(100'000));

}  // namespace
}  // namespace tests
