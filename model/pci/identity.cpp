// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/identity.hpp"

#include "ionic-admin.h"
#include "ionic-queues.h"
#include "wire/frame.hpp"

namespace ionic::model {
namespace {

constexpr unsigned min_frame_size = 64, tick_shift = 8;

ionic_queue_range range(QueueType type, uint32_t count, uint32_t base = 0) {
    return {.qtype = uint8_t(type), .count = htole32(count), .base = htole32(base)};
}

ionic_rdma_identity rdma_identity(const Options& options) {
    return {
        .version = uint8_t(options.firmware_version),
        .qp_opcodes = IONIC_V1_OPCODES,
        .admin_opcodes = uint8_t(admin_opcodes(options)),
        .minor_version = options.firmware_version == 2,
        .ptes = htole32(options.page_table_entries),
        .mrs = htole32(options.regions),
        .ahs = htole32(options.address_handles),
        .max_stride = uint8_t(options.max_stride),
        .udma_shift = uint8_t(options.pipelines == 2 ? options.udma_shift : 0),
        .page_sizes = options.firmware_version == 2 ? htole64(offered_page_sizes(options)) : 0,
        .aq = range(QueueType::rdma_admin, admin_queue_count, first_admin_queue),
        .sq = range(QueueType::sq, options.qps),
        .rq = range(QueueType::rq, options.qps),
        .cq = range(QueueType::cq, options.cqs, options.first_cq),
        .eq = range(QueueType::eq, options.event_queues),
        .stats = htole16(options.statistics ? IONIC_STATS_GLOBAL | IONIC_STATS_PER_QP : 0),
        .srq = options.srqs ? range(QueueType::cq, options.srqs) : ionic_queue_range{},
        .fw_picks_ids = uint8_t(options.srqs ? IONIC_FW_PICKS_SRQ_IDS : 0),
    };
}

}  // namespace

uint64_t offered_features(const Options& options) {
    return IONIC_FEATURE_VLAN_INSERT | IONIC_FEATURE_VLAN_STRIP | IONIC_FEATURE_VLAN_FILTER | IONIC_FEATURE_TX_SG |
           (options.clock ? IONIC_FEATURE_RDMA_TIMESTAMP : 0);
}

uint64_t offered_page_sizes(const Options& options) {
    return options.huge_pages ? IONIC_DEFAULT_PAGE_SIZES : page_size;
}

unsigned admin_opcodes(const Options& options) {
    if (options.srqs) return IONIC_ADMIN_DESTROY_SRQ + 1;
    return (options.statistics ? IONIC_ADMIN_QP_STATS_VALUES : IONIC_ADMIN_DESTROY_AH) + 1;
}

ionic_device_identity device_identity(const Options& options) {
    return {
        .version = IONIC_IDENTIFY_VERSION,
        .ports = 1,
        .lifs = htole32(1),
        .interrupts = htole32(options.interrupts),
        .doorbell_pages = htole32(options.doorbell_pages),
        .coalesce_mult = htole32(1),
        .coalesce_div = htole32(Interrupt::microseconds_per_unit),
        .tick_mask = htole64(options.clock ? tick_mask : 0),
        .tick_mult = htole32(options.clock ? 1 << tick_shift : 0),
        .tick_shift = htole32(tick_shift),
        .capabilities = htole64(options.cmb ? IONIC_DEVICE_CAP_DISCOVER_CMB : 0),
    };
}

ionic_lif_identity lif_identity(const Options& options) {
    return {
        .capabilities = htole64(IONIC_LIF_CAP_ETHERNET | IONIC_LIF_CAP_RDMA),
        .version = IONIC_LIF_IDENTIFY_VERSION,
        .unicast_filters = htole32(options.filters),
        .multicast_filters = htole32(options.filters),
        .rss_entries = htole16(128),
        .min_frame = htole32(min_frame_size),
        .max_frame = htole32(max_frame_size),
        .config = {.features = htole64(offered_features(options)),
                   .queue_count = {htole32(1), htole32(options.notify_queue), htole32(1), htole32(1)}},
        .rdma = rdma_identity(options),
    };
}

ionic_port_identity port_identity() {
    return {
        .version = 1,
        .type = 1,
        .lanes = 4,
        .min_frame = htole32(min_frame_size),
        .max_frame = htole32(max_frame_size),
        .speeds = {htole32(link_speed)},
        .config = {.speed = htole32(link_speed), .mtu = htole32(max_frame_size), .state = IONIC_PORT_ADMIN_UP},
    };
}

ionic_queue_identity queue_identity(const Options& options, const ionic_cmd_queue_identify& request) {
    if (request.qtype == IONIC_QTYPE_NOTIFY)
        return {.supported_versions = 1,
                .desc_size = htole16(IONIC_NOTIFY_DESC_SIZE),
                .comp_size = htole16(sizeof(ionic_notify_event))};
    if (request.qtype == IONIC_QTYPE_ADMIN)
        return {.supported_versions = 1,
                .features = htole64(IONIC_QUEUE_HAS_COMP),
                .desc_size = htole16(IONIC_CMD_SIZE),
                .comp_size = htole16(IONIC_COMP_SIZE)};

    // Version 1 of the TX queue doubles its scatter entries.
    const bool tx = request.qtype == IONIC_QTYPE_TX, large = tx && request.version > 0;
    const uint16_t slots = large ? 16 : 8;
    return {
        .version = large,
        .supported_versions = uint8_t(tx ? 3 : 1),
        .features = htole64(IONIC_QUEUE_HAS_COMP | IONIC_QUEUE_HAS_SG |
                            (options.offers_express() ? IONIC_QUEUE_HAS_EXPRESS : 0)),
        .desc_size = htole16(sizeof(ionic_tx_desc)),
        .comp_size = htole16(IONIC_COMP_SIZE),
        .sg_size = htole16(slots * sizeof(ionic_sg_element)),
        .sg_elements = htole16(slots - large),
        .sg_slots = htole16(slots),
    };
}

ionic_cmb_identity cmb_identity(const Options& options) {
    constexpr uint32_t units = cmb_size / IONIC_CMB_UNIT;
    const uint8_t kinds = options.offers_express() ? IONIC_CMB_KINDS : 1;
    ionic_cmb_identity identity{.count = htole32(kinds), .flags = htole32(kinds > 1 ? IONIC_CMB_HAS_EXPRESS : 0)};
    for (uint8_t kind = 0; kind < kinds; ++kind)
        identity.regions[kind] = {
            .bar = 2 * IONIC_BAR_CMB, .kind = kind, .start = htole32(kind * units), .length = htole32(units)};
    return identity;
}

}  // namespace ionic::model
