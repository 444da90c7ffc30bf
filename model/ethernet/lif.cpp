// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The LIF's commands and doorbells. Its data path is in traffic.cpp.
#include "ethernet/lif.hpp"

#include <utility>

#include "pci/identity.hpp"

namespace ionic::model {
namespace {

// By logical type. Neither these nor the id equal the logical ones, so a driver must use what Q_INIT returns.
constexpr std::array hardware_types{QueueType::admin, QueueType::notify, QueueType::rx, QueueType::tx};
constexpr uint32_t hardware_id = 16;
// Each frame takes a buffer until the turn ends, and one doorbell can announce 65,535.
constexpr unsigned frames_per_turn = 64;

}  // namespace

Lif::Lif(Chip& chip, Port& port, const Mac& mac, RunCommand run_command)
    : chip_(chip),
      port_(port),
      mac_(mac),
      run_command_(std::move(run_command)),
      link_(chip, queues_[IONIC_QTYPE_NOTIFY]),
      gate_(chip, CommandKind::device, [this] { run_queues(); }),
      sender_(chip.scheduler, [this] { transmit_some(); }) {}

void Lif::init(uint64_t info_page) {
    require(info_page && info_page % page_size == 0, IONIC_RC_BAD_ADDRESS, "LIF info page");
    chip_.lif_info = info_page;
    info_claims_.clear();
    chip_.claim(info_page, sizeof(ionic_lif_info), info_claims_);
    link_.write_pages();
}

void Lif::reset() {
    for (auto& queue : queues_) queue.reset();
    gate_.forget();
    info_claims_.clear();
    filters_ = {};
    mtu_ = ETH_DATA_LEN;
    chip_.lif_info = chip_.features = 0;
    chip_.stats = {};
}

void Lif::get_attribute(uint8_t attribute, ionic_comp& result) const {
    require(attribute == IONIC_LIF_ATTR_MAC, IONIC_RC_UNSUPPORTED);
    store(result.mac, 0, mac_);
}

void Lif::set_attribute(const ionic_cmd_lif_attr& command, ionic_comp& result) {
    switch (command.attr) {
    case IONIC_LIF_ATTR_STATE:  // no DMA is in flight between commands, so there is nothing to quiesce
    case IONIC_LIF_ATTR_NAME:
        return;
    case IONIC_LIF_ATTR_MTU:
        require(le32toh(command.mtu) <= max_frame_size - ETH_HLEN - vlan_tag_size, IONIC_RC_RANGE, "MTU");
        mtu_ = le32toh(command.mtu);
        return;
    case IONIC_LIF_ATTR_MAC:
        throw Refusal{IONIC_RC_DENIED, "this would replace a physical function's permanent address"};
    case IONIC_LIF_ATTR_FEATURES:
        chip_.features = le64toh(command.features) & offered_features(chip_.options);
        result.features = htole64(chip_.features);
        return;
    case IONIC_LIF_ATTR_STATS:
        chip_.stats = {};
        return chip_.stats_changed();
    default:
        throw Refusal{IONIC_RC_UNSUPPORTED};
    }
}

ionic_comp_queue Lif::init_queue(const ionic_cmd_queue_init& command) {
    require(command.qtype < IONIC_QTYPE_COUNT, IONIC_RC_BAD_QTYPE, "no such queue type");
    require(command.index == 0 && (command.qtype != IONIC_QTYPE_NOTIFY || chip_.options.notify_queue), IONIC_RC_BAD_QID,
            "no such queue");
    queues_[command.qtype].emplace(EthernetQueue(chip_, command));
    if (command.qtype == IONIC_QTYPE_ADMIN) gate_.forget();
    return {.id = htole32(hardware_id), .qtype = uint8_t(hardware_types[command.qtype])};
}

void Lif::control_queue(const ionic_cmd_queue_control& command) {
    require(command.qtype < IONIC_QTYPE_COUNT && command.index == 0 && queues_[command.qtype], IONIC_RC_BAD_QID,
            "no such queue");
    require(command.enable <= 1, IONIC_RC_UNSUPPORTED);
    queues_[command.qtype]->enable(command.enable);
    run_queues();
}

void Lif::ring(const Doorbell& doorbell) {
    auto& queue = queues_[std::ranges::find(hardware_types, doorbell.type) - hardware_types.begin()];
    if (!queue || doorbell.queue != hardware_id || doorbell.ring != IONIC_RING_INDEX)
        return chip_.reject(doorbell, "doorbell-queue", "no such queue");
    if (chip_.misses_doorbell()) return;
    queue->ring(doorbell);
    run_queues();
}

void Lif::run_commands() {
    for (auto& admin = queues_[IONIC_QTYPE_ADMIN]; admin && admin->has_work() && gate_.open();) {
        const auto command = admin->descriptor<ionic_cmd>();
        if (const Verdict verdict = gate_.admit(command.opcode); verdict != Verdict::wait)
            admin->complete(run_command_(command, verdict));
    }
}

void Lif::transmit_some() {
    auto& tx = queues_[IONIC_QTYPE_TX];
    for (unsigned sent = 0; tx && tx->has_work(); ++sent) {
        if (sent == frames_per_turn) return sender_.wake();
        transmit_one(*tx);
    }
}

void Lif::run_queues() {
    if (std::exchange(running_, true)) return;  // a command has enabled a queue
    run_commands();
    transmit_some();
    running_ = false;
}

}  // namespace ionic::model
