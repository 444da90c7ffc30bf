// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// usage: selftest DEVICE                                       prints the number of pipelines
//        selftest DEVICE PIPELINE host|cmb|express GID ROUNDS  prints each check's name, result and detail, with tabs,
//                                                              or nothing if the device lacks the placement
#include <cstdio>

#include "rig.hpp"

namespace selftest {
namespace {

using Bytes = std::span<uint8_t>;

// Each round has a sequence of its own, so that a failure repeats and old data never passes for new.
struct Round {
    explicit Round(unsigned number) : number(number), random(number) {}

    size_t below(size_t limit) { return random() % limit; }
    void scramble(Bytes bytes) {
        for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
            const uint64_t word = random();
            std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
        }
    }
    // Mostly short, where the edge cases are, but the first round has the longest.
    size_t length(size_t longest) { return number == 1 ? longest : 1 + below(1 + ((longest - 1) >> below(16))); }

    uint64_t number;
    std::mt19937_64 random;
};

void expect_same(std::span<const uint8_t> found, std::span<const uint8_t> wanted, const char* what) {
    // On a copy, so that data which lands late cannot undo the difference before it is described.
    const std::vector<uint8_t> seen(found.begin(), found.end());
    if (std::memcmp(seen.data(), wanted.data(), seen.size()) == 0) return;
    const auto [is, should] = std::ranges::mismatch(seen, wanted);
    char text[128];
    std::snprintf(text, sizeof text, "%s: byte %td of %zu is %#x, not %#x", what, is - seen.begin(), seen.size(), *is,
                  *should);
    throw std::runtime_error(text);
}

// Numbered messages arrive whole and in order, and only the signalled ones complete.
void ring(Rig& rig, Round& round) {
    constexpr size_t slot = 512;
    Side &near = rig.near, &far = rig.far;
    const Bytes sent = Bytes(near.bytes.data).first(depth * slot), received = Bytes(far.bytes.data).first(sent.size());
    round.scramble(sent);
    std::vector<uint8_t> wanted(received.begin(), received.end());
    std::vector<size_t> lengths(round.number == 1 ? depth : 1 + round.below(depth));
    const auto is_signaled = [&](size_t message) { return message % 3 == 0 || message + 1 == lengths.size(); };

    for (size_t message = 0; message < lengths.size(); ++message)
        far.qp.receive(far.bytes.local().slice(message * slot, slot), message).check();
    for (size_t message = 0; message < lengths.size(); ++message) {
        lengths[message] = round.below(slot + 1);
        std::copy_n(&sent[message * slot], lengths[message], &wanted[message * slot]);
        near.qp.send(near.bytes.local().slice(message * slot, lengths[message]), {message, is_signaled(message)})
            .check();
    }
    for (size_t message = 0; message < lengths.size(); ++message) {
        if (is_signaled(message)) expect(near.completion().wr_id == message, "sends completed out of order");
        const ibv_wc arrival = far.completion();
        expect(arrival.wr_id == message && arrival.opcode == IBV_WC_RECV, "receives completed out of order");
        expect(arrival.byte_len == lengths[message], "a message arrived with the wrong length");
    }
    expect_same(received, wanted, "the messages");
}

// A range of the far side at any alignment, with bytes on both sides that must stay as they are.
struct Target {
    static constexpr size_t margin = 64;

    Target(Side& far, Round& round)
        : offset(1 + round.below(margin)),
          length(round.length(buffer_size - 2 * margin)),
          around(Bytes(far.bytes.data).first(offset + length + margin)),
          remote(far.bytes.remote().slice(offset, length)) {
        round.scramble(around);
        wanted.assign(around.begin(), around.end());
    }

    size_t offset, length;
    Bytes around;
    ionic::Remote<uint8_t> remote;
    std::vector<uint8_t> wanted;
};

void fill(Rig& rig, Round& round) {
    Target target(rig.far, round);
    const auto value = uint32_t(round.random());
    const auto pattern = std::bit_cast<std::array<uint8_t, sizeof value>>(value);
    for (size_t at = 0; at < target.length; ++at) target.wanted[target.offset + at] = pattern[at % sizeof value];
    ionic::CommandList list(rig.domain, rig.near.qp);
    list.emit_fill(target.remote, value, target.length);
    rig.run(list);
    expect_same(target.around, target.wanted, "the filled range and its margins");
}

// There by a write, and back by a read.
void copy(Rig& rig, Round& round) {
    Target target(rig.far, round);
    const size_t from = round.below(Target::margin);
    const Bytes source = Bytes(rig.near.bytes.data).subspan(from, target.length);
    const auto local = rig.near.bytes.local().slice(from, target.length);
    round.scramble(source);
    std::ranges::copy(source, &target.wanted[target.offset]);
    ionic::CommandList there(rig.domain, rig.near.qp), back(rig.domain, rig.near.qp);
    there.emit_copy(target.remote, local);
    rig.run(there);
    expect_same(target.around, target.wanted, "the written range and its margins");

    round.scramble(source);
    back.emit_read(local, target.remote);
    rig.run(back);
    expect_same(source, Bytes(target.wanted).subspan(target.offset, target.length), "the range that was read");
}

// The operands are random, so the wrong byte order shows.
void atomic(Rig& rig, Round& round) {
    Side &near = rig.near, &far = rig.far;
    const uint64_t first = round.random(), addend = round.random(), last = round.random();
    const auto expect_words = [&](const ionic::Status& posted, uint64_t old, uint64_t now, const std::string& what) {
        posted.check();
        near.completion();
        expect(near.current_word() == old, what + " returned the wrong value");
        expect(far.current_word() == now, what + " left the wrong value");
    };
    far.word.data[0] = first;
    const uint64_t sum = first + addend;
    expect_words(near.qp.fetch_add(near.word.local(), far.word.remote(), addend), first, sum, "fetch and add");
    expect_words(near.qp.compare_swap(near.word.local(), far.word.remote(), ~sum, last), sum, sum,
                 "a swap that must miss");
    expect_words(near.qp.compare_swap(near.word.local(), far.word.remote(), sum, last), sum, last, "compare and swap");
}

// Data that is looked at the moment that its signal arrives. It takes several packets at any MTU.
constexpr size_t signaled_size = 9000;

// When a fence's word shows, all before it has landed. What follows a fence sees what a read before it brought.
void fence(Rig& rig, Round& round) {
    constexpr size_t size = signaled_size;
    Side &near = rig.near, &far = rig.far;
    const auto part = [&](size_t index) { return Bytes(far.bytes.data).subspan(index * size, size); };
    round.scramble(part(0));
    ionic::CommandList list(rig.domain, near.qp);
    list.emit_read(near.bytes.local().slice(0, size), far.bytes.remote().slice(0, size));
    list.emit_fence(far.word.remote(), 2 * round.number - 1);
    list.emit_copy(far.bytes.remote().slice(size, size), near.bytes.local().slice(0, size));
    list.emit_fence(far.word.remote(), 2 * round.number);

    bool seen = false;
    const auto look = [&] {
        if (seen || far.current_word() != 2 * round.number) return;
        seen = true;
        expect_same(part(1), part(0), "the data before a fence");
    };
    rig.run(list, look);
    expect(seen, "the fence completed without storing its word");
}

// Neither a completion, nor an atomic, nor a write to a strict region overtakes an earlier write.
void ordering(Rig& rig, Round& round) {
    Side &near = rig.near, &far = rig.far;
    const Bytes sent = Bytes(near.bytes.data).first(signaled_size), received = Bytes(far.bytes.data).first(sent.size());
    const auto source = near.bytes.local().slice(0, sent.size());
    const auto target = far.bytes.remote();
    const auto expect_data_with_word = [&](uint64_t signal, const char* what) {
        ibv_wc completion{};
        bool completed = false;
        await(what, [&] {
            // A request that fails will never signal.
            completed = completed || !near.cq.poll({&completion, 1}).empty();
            ionic::check(completion);
            return far.current_word() == signal;
        });
        expect_same(received, sent, what);
        if (!completed) near.completion();
    };

    round.scramble(sent);
    far.qp.receive(far.word.local()).check();
    near.qp.write_with_immediate(source, target, round.number).check();
    expect(be32toh(far.completion().imm_data) == round.number, "the immediate value is wrong");
    expect_same(received, sent, "the data of a write with immediate");
    near.completion();

    round.scramble(sent);
    near.qp.put_with_signal(source, target, near.word.local(), far.word.remote()).check();
    expect_data_with_word(2 * round.number - 1, "the data before an atomic");

    round.scramble(sent);
    near.qp.write(source, target, {.signaled = false}).check();
    near.qp.write(2 * round.number, far.word.remote()).check();
    expect_data_with_word(2 * round.number, "the data before a write to a strict region");
}

struct Check {
    const char* name;
    void (*perform)(Rig&, Round&);
    ionic::Ordering ordering;
};

constexpr Check checks[] = {
    {"ring", ring, ionic::Ordering::strict},    {"fill", fill, ionic::Ordering::strict},
    {"copy", copy, ionic::Ordering::strict},    {"atomic", atomic, ionic::Ordering::strict},
    {"fence", fence, ionic::Ordering::relaxed}, {"ordering", ordering, ionic::Ordering::relaxed},
};

const char* hint_for(const std::exception& error) {
    const auto* refusal = dynamic_cast<const ionic::Error*>(&error);
    switch (refusal ? refusal->code() : 0) {
    case ENOMEM:
        return " (is the memlock limit too low?)";
    case ENOSPC:
        return " (the device has run out of page-table entries)";
    default:
        return "";
    }
}

// Each check has queues of its own, so one that fails does not take the others with it.
void run_checks(const Setting& setting, unsigned rounds) {
    for (const Check& check : checks) {
        unsigned number = 0;
        try {
            const auto rig = std::make_unique<Rig>(setting, check.ordering);
            for (number = 1; number <= rounds; ++number) {
                Round round(number);
                check.perform(*rig, round);
            }
            std::printf("%s\tpass\n", check.name);
        } catch (const std::exception& error) {
            if (&check == checks && dynamic_cast<const NotOffered*>(&error)) return;
            const std::string when = number ? "round " + std::to_string(number) : "setting up";
            std::printf("%s\tfail\t%s: %s%s\n", check.name, when.c_str(), error.what(), hint_for(error));
        }
        std::fflush(stdout);
    }
}

}  // namespace
}  // namespace selftest

int main(int argc, char** argv) try {
    using ionic::Place;
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() == 1) {
        std::printf("%u\n", ionic_dv_ctx_get_udma_count(ionic::Domain(words[0]).pd()->context));
        return 0;
    }
    if (words.size() != 5) return 2;
    const Place place = words[2] == "host" ? Place::host : words[2] == "cmb" ? Place::cmb : Place::express;
    selftest::run_checks({words[0], unsigned(std::stoul(words[1])), place, std::stoi(words[3])}, std::stoul(words[4]));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
