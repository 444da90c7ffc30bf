// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wire/wire.hpp"

namespace ionic::model {
namespace {

constexpr size_t max_learned = 4096;

}  // namespace

Port::Port(Wire& wire) : wire_(wire) { wire_.ports_.push_back(this); }

Port::~Port() {
    std::erase(wire_.ports_, this);
    std::erase_if(wire_.learned_, [this](const auto& entry) { return entry.second == this; });
    std::erase_if(wire_.in_flight_, [this](const auto& frame) { return frame->from == this; });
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
    : options_(options), random_(options.seed), delivery_(scheduler, [this] { deliver_all(); }) {}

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
        const Bytes bytes = Bytes(frame->bytes).first(frame->size);
        if (frame->loops_back)
            frame->from->deliver(bytes);
        else
            forward(frame->from, bytes);
        spares_.push_back(std::move(frame));
    }
}

void Wire::forward(Port* from, Bytes frame) {
    ++counters_.frames;
    if (observer) observer(frame);
    if ((options_.loss > 0 && std::bernoulli_distribution(options_.loss)(random_)) || (filter && filter(frame))) {
        ++counters_.lost;
        return;
    }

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
