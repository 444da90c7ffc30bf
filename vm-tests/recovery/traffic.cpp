// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "traffic.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <format>
#include <thread>

namespace tests {
namespace {

constexpr size_t slots = 6, slot_size = 10000, counter_at = slots * slot_size;
// The wait for an acknowledgement is 16 ms, so a lost link ends a connection soon.
constexpr verbs::Tuning tuning{.timeout = 12};
constexpr auto lost_completion = 100ms;

// What no fault excuses.
struct Wrong : std::runtime_error {
    using runtime_error::runtime_error;
};

struct Operation {
    ibv_wr_opcode opcode;
    uint32_t length;
    uint64_t id;

    [[nodiscard]] bool consumes_a_receive() const {
        return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    }
};

class Connection {
public:
    Connection(Traffic::Tally& tally, std::mt19937& random)
        : tally_(tally), random_(random), pair_({.sq = Place(random() % 3), .rq = Place(random() % 3)}, tuning) {}

    // A batch of requests, each with a slot of its own in both memories.
    void run_round() {
        wary_ = tally_.wary;
        std::vector<Operation> batch(wary_ ? 1 : 1 + random_() % slots);
        for (size_t slot = 0; slot < batch.size(); ++slot) batch[slot] = post(slot);
        for (const Operation& operation : batch) {
            expect(pair_.near, operation);
            if (operation.consumes_a_receive()) expect(pair_.far, operation);
        }
        for (size_t slot = 0; slot < batch.size(); ++slot) check_bytes(slot, batch[slot]);
        use_the_admin_queue(random_() % 2 ? pair_.near : pair_.far);
        ++tally_.rounds;
    }

private:
    static std::span<uint8_t> slot_of(const Side& side, size_t slot) {
        return side.memory.subspan(slot * slot_size, slot_size);
    }

    Operation post(size_t slot) {
        constexpr std::array opcodes{IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE,
                                     IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD};
        const ibv_wr_opcode opcode = opcodes[random_() % opcodes.size()];
        const bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
        const Operation operation{opcode, uint32_t(atomic ? 8 : 1 + random_() % (slot_size >> random_() % 8)),
                                  ++last_id_};
        for (const Side* side : {&pair_.near, &pair_.far}) std::memset(slot_of(*side, slot).data(), 0, slot_size);

        Request request = pair_.request(opcode, slot * slot_size, operation.length, operation.id);
        request.imm_data = operation.id;
        if (atomic) {
            request.wr.atomic.remote_addr = pair_.far.memory.address(counter_at);
            request.wr.atomic.compare_add = 1;
        } else {
            scribble(slot_of(opcode == IBV_WR_RDMA_READ ? pair_.far : pair_.near, slot).first(operation.length),
                     operation.id);
        }
        if (operation.consumes_a_receive()) pair_.far.receive(slot * slot_size, slot_size, operation.id);
        request.post();
        return operation;
    }

    // Sleeps until either side has an event of any kind, so that the event queues are used too.
    void sleep(const Side& waiting) const {
        std::array<pollfd, 3> fds{{{waiting.channel->fd, POLLIN},
                                   {pair_.near.context->async_fd, POLLIN},
                                   {pair_.far.context->async_fd, POLLIN}}};
        poll(fds.data(), fds.size(), wary_ ? int(lost_completion.count()) : -1);
        if (fds[0].revents && !waiting.notified(0ms)) throw std::runtime_error("the channel has closed");
        for (const auto& [fd, side] : {std::pair{fds[1], &pair_.near}, {fds[2], &pair_.far}})
            if (fd.revents && side->event(0ms).value_or(IBV_EVENT_DEVICE_FATAL) == IBV_EVENT_DEVICE_FATAL)
                throw std::runtime_error("fatal event");
    }

    // Unless it is wary, it waits for ever: a lost completion or event shows as a hang.
    [[nodiscard]] ibv_wc next_completion(const Side& side) const {
        const auto start = std::chrono::steady_clock::now();
        for (bool armed = false;; armed = !armed) {
            ibv_wc done{};
            const int count = ibv_poll_cq(side.cq.get(), 1, &done);
            verbs::check(count < 0 ? EIO : 0, "ibv_poll_cq");
            if (count) return done;
            if (wary_ && std::chrono::steady_clock::now() - start > lost_completion)
                throw std::runtime_error("a completion was lost");
            if (armed)
                sleep(side);
            else
                verbs::check(ibv_req_notify_cq(side.cq.get(), 0), "ibv_req_notify_cq");
        }
    }

    void expect(const Side& side, const Operation& operation) const {
        const ibv_wc done = next_completion(side);
        const bool arrival = &side == &pair_.far && !done.status;
        const bool fits = done.wr_id == operation.id &&
                          (!arrival || (done.byte_len == operation.length && done.imm_data == uint32_t(operation.id)));
        if (fits && !done.status) return;

        tally_.faulty_requests += done.status != IBV_WC_RETRY_EXC_ERR && done.status != IBV_WC_WR_FLUSH_ERR;
        const std::string what =
            std::format("request {} of {} bytes completed as {} of {}: {}", operation.id, operation.length, done.wr_id,
                        done.byte_len, ibv_wc_status_str(done.status));
        if (wary_ || fits) throw std::runtime_error(what);
        throw Wrong(what);
    }

    // An atomic that ran twice shows in the count. No byte after a message may change.
    void check_bytes(size_t slot, const Operation& operation) {
        std::array<uint8_t, slot_size> near{}, far{};
        if (operation.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
            std::memcpy(near.data(), &additions_, sizeof additions_);
            ++additions_;
        } else {
            scribble(std::span(near).first(operation.length), operation.id);
            far = near;
        }
        if (std::memcmp(near.data(), slot_of(pair_.near, slot).data(), slot_size) != 0 ||
            std::memcmp(far.data(), slot_of(pair_.far, slot).data(), slot_size) != 0)
            throw Wrong(std::format("wrong bytes after request {}, opcode {}, of {} bytes", operation.id,
                                    int(operation.opcode), operation.length));
        tally_.bytes += operation.length;
    }

    void use_the_admin_queue(const Side& side) const {
        const unsigned choice = random_() % 8;
        if (choice == 0)
            own(ibv_create_cq(side.context.get(), 1, nullptr, nullptr, 0), "ibv_create_cq");
        else if (choice == 1)
            std::ignore = side.make_qp(side.qp_attributes());
        else if (choice < 4)
            verbs::Region(side.pd, 8192);
        else
            std::ignore = side.state();
    }

    Traffic::Tally& tally_;
    std::mt19937& random_;
    const Pair pair_;
    uint64_t last_id_ = random_(), additions_ = 0;
    bool wary_ = false;
};

[[noreturn]] void keep_going(Traffic::Tally& tally, std::mt19937 random) {
    while (!tally.wrong) {
        try {
            Connection connection(tally, random);
            for (++tally.connections;;) connection.run_round();
        } catch (const std::exception& failure) {
            std::snprintf(tally.last_failure.data(), tally.last_failure.size(), "%s", failure.what());
            tally.wrong = dynamic_cast<const Wrong*>(&failure) != nullptr;
            ++tally.failures;
        }
        std::this_thread::sleep_for(20ms);
    }
    _exit(EXIT_FAILURE);
}

}  // namespace

Traffic::Traffic(unsigned seed) : random_(seed) { start(); }

void Traffic::start() {
    const std::mt19937 random(random_());
    process_ = fork();
    verbs::check(process_ < 0 ? errno : 0, "fork");
    if (process_) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    keep_going(tally(), random);
}

void Traffic::kill() {
    if (process_ <= 0) return;
    int status = 0;
    ::kill(process_, SIGKILL);
    waitpid(std::exchange(process_, 0), &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        << "the traffic had ended with status " << status << ": " << tally().last_failure.data();
}

void Traffic::await_flow(unsigned rounds) const try {
    const uint64_t goal = tally().rounds + rounds;
    await("traffic", [&] { return tally().rounds >= goal || tally().wrong; });
    if (tally().wrong) throw std::runtime_error("the traffic went wrong");
} catch (const std::runtime_error& error) {
    throw std::runtime_error(std::format("{}; its last failure: {}", error.what(), tally().last_failure.data()));
}

}  // namespace tests
