// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The LIF's data path.
#include "ethernet/lif.hpp"

namespace ionic::model {
namespace {

ionic_traffic& by_cast(ionic_frame_counters& counters, Bytes frame) {
    const Mac destination = destination_of(frame);
    if (destination == broadcast_mac) return counters.cast[IONIC_BROADCAST];
    return counters.cast[is_group(destination) ? IONIC_MULTICAST : IONIC_UNICAST];
}

}  // namespace

std::optional<size_t> Lif::gather(EthernetQueue& queue, WritableBytes frame) {
    const auto descriptor = queue.descriptor<ionic_tx_desc>();
    const uint64_t command = le64toh(descriptor.command), pieces = field_get(IONIC_TX_SG_COUNT, command);
    const bool tagged = field_get(IONIC_TX_FLAGS, command) & IONIC_TX_FLAG_VLAN;
    const auto refuse = [this](const char* why) {
        chip_.violation("tx-descriptor", why);
        return std::nullopt;
    };
    if (field_get(IONIC_TX_OPERATION, command) != IONIC_TX_AS_IS ||
        (tagged && !(chip_.features & IONIC_FEATURE_VLAN_INSERT)))
        return refuse("an offload that was not granted");

    auto list = pieces ? queue.scatter_list() : std::vector<ionic_sg_element>();
    if (pieces > list.size()) return refuse("more pieces than its scatter entry holds");
    list.resize(pieces);
    list.insert(list.begin(), {htole64(field_get(IONIC_TX_ADDRESS, command)), descriptor.length});

    const size_t start = tagged ? vlan_tag_size : 0;
    size_t size = start;
    for (const ionic_sg_element& piece : list) {
        const size_t length = le16toh(piece.length);
        if (!fits(size, length, frame.size())) return refuse("longer than the largest frame");
        if (!chip_.host.read(le64toh(piece.addr), frame.subspan(size, length))) {
            ++chip_.stats.tx_dropped.dma_errors;
            chip_.stats_changed();
            return std::nullopt;
        }
        size += length;
    }
    if (size < start + ETH_HLEN) return refuse("shorter than an Ethernet header");
    if (tagged) {
        std::memmove(frame.data(), &frame[vlan_tag_size], vlan_tag_offset);
        store(frame, vlan_tag_offset, htobe32(uint32_t{ETH_P_8021Q} << 16 | le16toh(descriptor.vlan)));
    }
    return size;
}

void Lif::transmit_one(EthernetQueue& queue) {
    const WritableBytes frame = port_.buffer();
    const auto size = gather(queue, frame);
    if (size) {
        chip_.count(by_cast(link_.up() ? chip_.stats.tx : chip_.stats.tx_dropped, frame), *size);
        if (link_.up()) port_.transmit(*size);
    }
    if (size && chip_.options.merge_tx && queue.has_more()) return queue.skip();
    queue.complete(ionic_tx_comp{.status = uint8_t(size ? IONIC_RC_SUCCESS : IONIC_RC_BAD_POINTER)});
}

void Lif::send_rdma(size_t size) {
    chip_.count(chip_.stats.rdma_tx.unicast, size);
    if (filters_.lists(destination_of(port_.buffer())))
        port_.loop_back(size);
    else if (link_.up())
        port_.transmit(size);
}

bool Lif::passes_filters(Bytes frame) const {
    const auto tag = chip_.features & IONIC_FEATURE_VLAN_FILTER ? vlan_tag_of(frame) : std::nullopt;
    return filters_.passes(destination_of(frame)) && (!tag || filters_.passes_vlan(*tag & vlan_id_mask));
}

bool Lif::accepts(Bytes frame) const {
    const Mac destination = destination_of(frame);
    const bool looped = filters_.lists(source_of(frame));
    if (chip_.options.filter_rdma && !looped &&
        (frame.size() > mtu_ + ETH_HLEN + vlan_tag_size || !passes_filters(frame)))
        return false;
    return (link_.up() || looped) && (filters_.lists(destination) || filters_.passes(destination));
}

bool Lif::scatter(EthernetQueue& queue, Bytes frame, ionic_rx_comp& completion) {
    const auto fill = [&](uint64_t address, size_t room) {
        const Bytes part = frame.first(std::min(room, frame.size()));
        frame = frame.subspan(part.size());
        const bool written = chip_.host.write(address, part);
        chip_.stats.rx_dropped.dma_errors += !written;
        return written;
    };
    const auto descriptor = queue.descriptor<ionic_rx_desc>();
    if (!fill(le64toh(descriptor.addr), le16toh(descriptor.length))) return false;
    if (frame.empty() || descriptor.operation != IONIC_RX_SCATTER) return frame.empty();
    for (const ionic_sg_element& piece : queue.scatter_list()) {
        if (frame.empty() || piece.length == 0) break;
        if (!fill(le64toh(piece.addr), le16toh(piece.length))) return false;
        ++completion.sg_count;
    }
    return frame.empty();
}

void Lif::receive(Bytes frame) {
    if (!passes_filters(frame)) return;
    const auto tag = vlan_tag_of(frame);
    auto& queue = queues_[IONIC_QTYPE_RX];
    if (!queue || !queue->has_work()) {
        ++(queue && queue->enabled() ? chip_.stats.rx_queue_empty : chip_.stats.rx_queue_disabled);
        return chip_.count(by_cast(chip_.stats.rx_dropped, frame), frame.size());
    }

    ionic_rx_comp completion{};
    std::vector<uint8_t> untagged;
    if (tag && chip_.features & IONIC_FEATURE_VLAN_STRIP) {
        untagged.assign(frame.begin(), frame.end());
        untagged.erase(untagged.begin() + vlan_tag_offset, untagged.begin() + vlan_tag_offset + vlan_tag_size);
        frame = untagged;
        completion = {.vlan = htole16(*tag), .flags = IONIC_RX_VLAN_STRIPPED};
    }
    completion.length = htole16(frame.size());
    if (!scatter(*queue, frame, completion)) completion.status = IONIC_RX_TOO_LONG;
    chip_.count(by_cast(completion.status ? chip_.stats.rx_dropped : chip_.stats.rx, frame), frame.size());
    queue->complete(completion);
}

}  // namespace ionic::model
