// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The link between the NICs and anything attached from outside: a learning switch that can mistreat frames.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/options.hpp"
#include "base/random.hpp"
#include "wire/frame.hpp"

namespace ionic::model {

class Wire;

class Port {
public:
    explicit Port(Wire& wire);
    Port(const Port&) = delete;
    Port& operator=(const Port&) = delete;
    virtual ~Port();

    virtual void deliver(Bytes frame) = 0;
    [[nodiscard]] virtual bool congested() const { return false; }

    // Build a frame in `buffer`, then `transmit` or `loop_back` its first `size` bytes.
    // It arrives once the current task has ended, so no layer is entered twice.
    [[nodiscard]] WritableBytes buffer();
    void transmit(size_t size);
    void loop_back(size_t size);
    void transmit(Bytes frame);

    // Whether a sender that no acknowledgement paces should wait.
    [[nodiscard]] bool congested_towards(const Mac& destination) const;

private:
    Wire& wire_;
};

class Wire {
public:
    struct Counters {
        uint64_t frames = 0, lost = 0, duplicated = 0, swapped = 0, corrupted = 0, delayed = 0;
    };

    Wire(Scheduler& scheduler, const Options& options);

    // Sees every frame that is sent, lost ones too.
    std::function<void(Bytes)> observer;
    // Loses the frames that it picks, beside those that the `loss` option takes.
    std::function<bool(Bytes)> filter;

    void reseed() { random_ = Random(options_.seed, 0); }
    [[nodiscard]] const Counters& counters() const { return counters_; }

private:
    friend class Port;
    struct Frame {
        [[nodiscard]] Bytes view() const { return Bytes(bytes).first(size); }

        Port* from;
        bool loops_back;
        size_t size;
        std::array<uint8_t, max_frame_size> bytes;
    };

    struct HeldFrame {
        Port* from;
        std::vector<uint8_t> bytes;
    };

    Frame& spare();
    void enqueue(Port& from, size_t size, bool loops_back);
    void deliver_all();
    void carry(Frame& frame);
    [[nodiscard]] bool corrupt(Frame& frame);
    void hold(const Frame& frame, Time time);
    void deliver_held();
    void forward(Port* from, Bytes frame);

    Scheduler& scheduler_;
    const Options& options_;
    std::vector<Port*> ports_;
    std::map<Mac, Port*> learned_;
    std::deque<std::unique_ptr<Frame>> in_flight_;
    std::vector<std::unique_ptr<Frame>> spares_;
    std::multimap<Time, HeldFrame> held_;
    Random random_;
    Counters counters_;
    Task delivery_, late_delivery_;
};

}  // namespace ionic::model
