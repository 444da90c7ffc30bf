// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Two QPs of one device, connected to each other, with memory for each. No wait lasts for ever.
#pragma once

#include <atomic>
#include <chrono>
#include <ionic/ionic.hpp>

namespace selftest {

struct Setting {
    std::string device;
    unsigned pipeline;
    ionic::Place place;
    int gid_index;
};

// Short, so that the rings wrap often.
inline constexpr uint32_t depth = 15;

inline void expect(bool holds, const std::string& otherwise) {
    if (!holds) throw std::runtime_error(otherwise);
}

template <class Condition>
void await(const char* what, Condition condition) {
    // Long enough for a request to use up its retries, and so to fail with a better message.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!condition())
        if (std::chrono::steady_clock::now() > deadline)
            throw std::runtime_error(std::string("timed out waiting for ") + what);
}

// Registered memory, on pages of its own.
template <class T, size_t count>
struct Memory {
    Memory(const ionic::Domain& domain, bool strict)
        : region(domain, std::span(data), {.access = ionic::remote_access, .strict = strict}) {}
    [[nodiscard]] ionic::Local<T> local() const { return region.local<T>(); }
    [[nodiscard]] ionic::Remote<T> remote() const { return region.remote<T>(); }

    alignas(4096) std::array<T, count> data{};
    ionic::Region region;
};

// More than a fill's pattern holds, so that a fill can take several requests.
inline constexpr size_t buffer_size = ionic::Pattern::max_bytes + (32 << 10);

struct Side {
    Side(const ionic::Domain& domain, const Setting& setting)
        : bytes(domain, false),
          word(domain, true),
          cq(domain, 4 * depth),
          qp(domain, cq, {.sends = depth, .receives = depth, .gid_index = setting.gid_index}) {
        expect(ionic_dv_qp_get_udma_idx(qp.verbs()) == setting.pipeline, "the QP is on the wrong pipeline");
        expect_place<ionic::Place::host>(setting);
        expect_place<ionic::Place::cmb>(setting);
        expect_place<ionic::Place::express>(setting);
    }

    // Adoption throws if the send queue is elsewhere.
    template <ionic::Place place>
    void expect_place(const Setting& setting) const {
        if (setting.place == place) const ionic::QueuePair<ionic::Locking::shared, place> adopted(qp.verbs());
    }

    ibv_wc completion() const {
        ibv_wc found{};
        await("a completion", [&] { return !cq.poll({&found, 1}).empty(); });
        ionic::check(found);
        return found;
    }

    [[nodiscard]] uint64_t current_word() { return std::atomic_ref(word.data[0]).load(std::memory_order_acquire); }

    Memory<uint8_t, buffer_size> bytes;
    Memory<uint64_t, 1> word;
    ionic::CompletionQueue<> cq;
    ionic::QueuePair<> qp;
};

struct NotOffered : std::runtime_error {
    NotOffered() : runtime_error("the device has no such place for a queue, or no room there") {}
};

// Send queues must get the place. Receive queues follow where they can, which on Linux's driver is nowhere.
struct PlacedDomain : ionic::Domain {
    PlacedDomain(const Setting& setting, ionic::Ordering ordering) : Domain(setting.device, ordering) {
        const bool cmb = setting.place != ionic::Place::host, express = setting.place == ionic::Place::express;
        expect(!ionic_dv_pd_set_udma_mask(pd(), 1 << setting.pipeline), "there is no such pipeline");
        if (ionic_dv_pd_set_sqcmb(pd(), cmb, express, true)) throw NotOffered();
        ionic_dv_pd_set_rqcmb(pd(), cmb, express, false);
    }
};

struct Rig {
    Rig(const Setting& setting, ionic::Ordering ordering) try
        : domain(setting, ordering), near(domain, setting), far(domain, setting) {
        near.qp.connect(far.qp.address());
        far.qp.connect(near.qp.address());
    } catch (const ionic::Error& error) {
        // Linux's driver does not tell a missing CMB from a full one.
        const bool no_place = (error.code() == EOPNOTSUPP || error.code() == ENOMEM) &&
                              std::string_view(error.what()).starts_with("creating a QP");
        if (no_place && setting.place != ionic::Place::host) throw NotOffered();
    }

    // Runs a list from the near side, and calls `watch` all the while.
    template <class Watch>
    void run(const ionic::CommandList& list, Watch watch) const {
        ionic::Submission submission(list);
        await("a command list", [&] {
            ibv_wc found{};
            if (!near.cq.poll({&found, 1}).empty()) expect(submission.take(found), "a completion is for no request");
            watch();
            return submission.done();
        });
    }
    void run(const ionic::CommandList& list) const {
        run(list, [] {});
    }

    PlacedDomain domain;
    Side near, far;
};

}  // namespace selftest
