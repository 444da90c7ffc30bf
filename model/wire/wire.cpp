// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wire/wire.hpp"

namespace ionic::model {
namespace {

constexpr size_t max_learned = 4096;
// A switch's buffers are finite too.
constexpr size_t max_held = 16384;
// How far a swapped frame or a duplicate may fall behind.
constexpr std::chrono::milliseconds longest_detour(1);

}  // namespace

Port::Port(Wire& wire) : wire_(wire) { wire_.ports_.push_back(this); }

Port::~Port() {
    std::erase(wire_.ports_, this);
    std::erase_if(wire_.learned_, [this](const auto& entry) { return entry.second == this; });
    std::erase_if(wire_.in_flight_, [this](const auto& frame) { return frame->from == this; });
    std::erase_if(wire_.held_, [this](const auto& entry) { return entry.second.from == this; });
}

WritableBytes Port::buffer() { return wire_.spare().bytes; }
void Port::transmit(size_t size) { wire_.enqueue(*this, size, false); }
void Port::loop_back(size_t size) { wire_.enqueue(*this, size, true); }

void Port::transmit(Bytes frame) {
    if (frame.size() < ETH_HLEN || frame.size() > max_frame_size) return;
    std::ranges::copy(frame, buffer().begin());
    transmit(frame.size());
}

bool Port::congested_towards(const Mac& destination) const {
    const auto found = wire_.learned_.find(destination);
    return found != wire_.learned_.end() && found->second->congested();
}

Wire::Wire(Scheduler& scheduler, const Options& options)
    : scheduler_(scheduler),
      options_(options),
      random_(options.seed, 0),
      delivery_(scheduler, [this] { deliver_all(); }),
      late_delivery_(scheduler, [this] { deliver_held(); }) {}

Wire::Frame& Wire::spare() {
    if (spares_.empty()) spares_.push_back(std::make_unique<Frame>());
    return *spares_.back();
}

void Wire::enqueue(Port& from, size_t size, bool loops_back) {
    Frame& frame = spare();
    frame.from = &from;
    frame.loops_back = loops_back;
    frame.size = std::max<size_t>(size, ETH_ZLEN);
    std::fill(frame.bytes.begin() + size, frame.bytes.begin() + frame.size, 0);
    in_flight_.push_back(std::move(spares_.back()));
    spares_.pop_back();
    delivery_.wake_urgently();
}

void Wire::deliver_all() {
    while (!in_flight_.empty()) {
        auto frame = std::move(in_flight_.front());
        in_flight_.pop_front();
        if (frame->loops_back)
            frame->from->deliver(frame->view());
        else
            carry(*frame);
        spares_.push_back(std::move(frame));
    }
}

void Wire::carry(Frame& frame) {
    ++counters_.frames;
    if (observer) observer(frame.view());
    if (random_.chance(options_.loss) || (filter && filter(frame.view()))) {
        ++counters_.lost;
        return;
    }
    if (random_.chance(options_.corrupt) && !corrupt(frame)) return;

    Time time = std::chrono::microseconds(options_.delay);
    counters_.delayed += options_.delay > 0;
    if (random_.chance(options_.duplicate)) {
        ++counters_.duplicated;
        hold(frame, time + random_.up_to(longest_detour));
    }
    if (random_.chance(options_.swap)) {
        ++counters_.swapped;
        time += random_.up_to(longest_detour);
    }
    if (time > Time{})
        hold(frame, time);
    else
        forward(frame.from, frame.view());
}

// Flips a bit of an IP packet, as a faulty router might. Returns false for any other frame:
// nothing but the check sequence protects it, so the receiver's MAC would drop it.
bool Wire::corrupt(Frame& frame) {
    ++counters_.corrupted;
    const size_t start = header_size_of(frame.view());
    const uint16_t type = type_of_payload(frame.view());
    if (type != ETH_P_IP && type != ETH_P_IPV6) return false;
    frame.bytes[start + random_() % (frame.size - start)] ^= 1 << random_() % 8;
    return true;
}

void Wire::hold(const Frame& frame, Time time) {
    if (held_.size() >= max_held) {
        ++counters_.lost;
        return;
    }
    const Bytes bytes = frame.view();
    const auto entry = held_.emplace(scheduler_.now() + time, HeldFrame{frame.from, {bytes.begin(), bytes.end()}});
    if (entry == held_.begin()) late_delivery_.wake_after(time);
}

void Wire::deliver_held() {
    while (!held_.empty() && held_.begin()->first <= scheduler_.now()) {
        const auto entry = held_.extract(held_.begin());
        forward(entry.mapped().from, entry.mapped().bytes);
    }
    if (!held_.empty()) late_delivery_.wake_after(held_.begin()->first - scheduler_.now());
}

void Wire::forward(Port* from, Bytes frame) {
    if (learned_.size() >= max_learned) learned_.clear();
    if (!is_group(source_of(frame))) learned_[source_of(frame)] = from;
    if (const auto known = learned_.find(destination_of(frame)); known != learned_.end()) {
        if (known->second != from) known->second->deliver(frame);
        return;
    }
    for (Port* port : ports_)
        if (port != from) port->deliver(frame);
}

}  // namespace ionic::model
