// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// RDMA admin commands, other than those for QPs. Each checks everything before it changes anything.
#include "pci/identity.hpp"
#include "rdma/engine.hpp"

namespace ionic::model {
namespace {

template <class Command>
Command parse(Bytes payload) {
    require(payload.size() == sizeof(Command), IONIC_ADMIN_BAD_COMMAND, "wrong length");
    return load<Command>(payload);
}

uint32_t parse_id(Bytes payload) { return le32toh(parse<ionic_admin_destroy>(payload).id); }

template <class Table>
void destroy_unused(Table& table, uint32_t id) {
    require(existing(table, id, "no such queue").use_count() == 1, IONIC_ADMIN_BAD_STATE, "the queue is still in use");
    table.erase(id);
}

}  // namespace

uint32_t Engine::run_admin(uint8_t opcode, Bytes payload) {
    require(opcode < admin_opcodes(chip_.options), IONIC_ADMIN_BAD_COMMAND, "not offered");
    switch (opcode) {
    case IONIC_ADMIN_NOOP:
        break;
    case IONIC_ADMIN_CREATE_CQ: {
        const auto cq = parse<ionic_admin_create_cq>(payload);
        require(cq.flags == 0, IONIC_ADMIN_BAD_ATTRIBUTE, "unknown flags");
        add_cq(le32toh(cq.id), le32toh(cq.eq),
               {cq.depth_log2, cq.stride_log2, cq.page_log2, le32toh(cq.map.count), le64toh(cq.map.addr)},
               le16toh(cq.dbid));
        break;
    }
    case IONIC_ADMIN_DESTROY_CQ:
        destroy_unused(cqs_, parse_id(payload));
        break;
    case IONIC_ADMIN_CREATE_MR:
        services_.keys.create(parse<ionic_admin_create_mr>(payload));
        break;
    case IONIC_ADMIN_DESTROY_MR:
        services_.keys.destroy(parse_id(payload));
        break;
    case IONIC_ADMIN_CREATE_QP:
        create_qp(parse<ionic_admin_create_qp>(payload));
        break;
    case IONIC_ADMIN_MODIFY_QP:
        modify_qp(parse<ionic_admin_modify_qp>(payload));
        break;
    case IONIC_ADMIN_QUERY_QP:
        query_qp(parse<ionic_admin_query_qp>(payload));
        break;
    case IONIC_ADMIN_DESTROY_QP:
        destroy_qp(parse_id(payload));
        break;
    case IONIC_ADMIN_CREATE_AH:
        create_ah(parse<ionic_admin_create_ah>(payload));
        break;
    case IONIC_ADMIN_DESTROY_AH:
        require(services_.address_handles.erase(parse_id(payload)), IONIC_ADMIN_BAD_INDEX, "no such address handle");
        break;
    case IONIC_ADMIN_CREATE_SRQ:
        return create_srq(parse<ionic_admin_create_srq>(payload));
    case IONIC_ADMIN_MODIFY_SRQ: {
        const auto command = parse<ionic_admin_modify_srq>(payload);
        existing(srqs_, le32toh(command.id), "no such SRQ")->limit = le16toh(command.limit);
        break;
    }
    case IONIC_ADMIN_DESTROY_SRQ: {
        const uint32_t id = parse_id(payload);
        const auto& shared = existing(srqs_, id, "no such SRQ");
        if (shared.use_count() == 1) track_cmb(shared->queue, false);
        destroy_unused(srqs_, id);
        break;
    }
    case IONIC_ADMIN_STATS_HEADERS:
    case IONIC_ADMIN_STATS_VALUES:
    case IONIC_ADMIN_QP_STATS_HEADERS:
    case IONIC_ADMIN_QP_STATS_VALUES:
        report_statistics(opcode, parse<ionic_admin_stats>(payload));
        break;
    default:
        throw Refusal{IONIC_ADMIN_BAD_COMMAND, "no public driver sends this"};
    }
    return 0;
}

void Engine::create_ah(const ionic_admin_create_ah& command) {
    const uint32_t id = le32toh(command.id);
    require(id < chip_.options.address_handles && !services_.address_handles.contains(id) &&
                !qp_address_handles_.contains(id),
            IONIC_ADMIN_BAD_INDEX, "address handle id out of range or in use");
    require(le32toh(command.pd) < IONIC_MAX_PDS, IONIC_ADMIN_BAD_INDEX, "no such PD");
    const Path path(chip_.host, le64toh(command.header_addr), le32toh(command.header_size), command.header_profile);
    services_.address_handles.emplace(id, AddressHandle{le32toh(command.pd), path});
}

uint32_t Engine::create_srq(const ionic_admin_create_srq& command) {
    require(command.udma_mask && command.udma_mask < 1 << chip_.options.pipelines, IONIC_ADMIN_BAD_ATTRIBUTE,
            "pipeline mask");
    require(le32toh(command.pd) < IONIC_MAX_PDS, IONIC_ADMIN_BAD_INDEX, "no such PD");
    require(le32toh(command.response_size) >= sizeof(ionic_id_response), IONIC_ADMIN_BAD_ATTRIBUTE, "response size");
    uint32_t id = 0;
    while (id < chip_.options.srqs && (srqs_.contains(id) || !(command.udma_mask >> pipeline_of(id) & 1))) ++id;
    require(id < chip_.options.srqs, IONIC_ADMIN_BAD_INDEX);

    const Ring::Layout layout{command.depth_log2,        command.stride_log2,
                              command.page_log2,         le32toh(command.map_count),
                              le64toh(command.map_addr), bool(le16toh(command.flags) & IONIC_SRQ_CMB)};
    auto shared = std::make_shared<SharedQueue>(
        SharedQueue{id, le32toh(command.pd), WorkQueue(chip_, pool_, layout, le16toh(command.dbid), false),
                    async_events(pipeline_of(id)), le16toh(command.limit)});
    require_free_cmb(shared->queue);
    const ionic_id_response response{htole32(id), uint8_t(pipeline_of(id))};
    require(chip_.host.write(le64toh(command.response_addr), bytes_of(response)), IONIC_ADMIN_BAD_ATTRIBUTE);
    track_cmb(shared->queue, true);
    srqs_.emplace(id, std::move(shared));
    return sizeof response;
}

void Engine::report_statistics(uint8_t opcode, const ionic_admin_stats& command) {
    require(chip_.options.statistics, IONIC_ADMIN_BAD_COMMAND, "not offered");
    const auto answer = [&](Bytes bytes) {
        require(bytes.size() <= le32toh(command.length), IONIC_ADMIN_TOO_BIG, "the buffer is too small");
        require(chip_.host.write(le64toh(command.addr), bytes), IONIC_ADMIN_BAD_ATTRIBUTE);
    };
    if (opcode == IONIC_ADMIN_STATS_VALUES) return answer(bytes_of(services_.counters));
    if (opcode == IONIC_ADMIN_QP_STATS_VALUES) return answer(bytes_of(endpoint(le32toh(command.qp)).qp.counters));

    std::array<ionic_stat_header, counter_names.size() + 1> headers{};
    for (size_t i = 0; i < counter_names.size(); ++i) {
        headers[i].type_offset = htobe32(field_prep(IONIC_STAT_TYPE, IONIC_STAT_LE64) | i * sizeof(uint64_t));
        counter_names[i].copy(headers[i].name, sizeof headers[i].name - 1);
    }
    answer(bytes_of(headers));
}

void Engine::require_free_cmb(const WorkQueue& queue) const {
    const Ring& ring = queue.place();
    if (!ring.cmb_offset) return;
    const auto after = cmb_rings_.lower_bound(*ring.cmb_offset + ring.size());
    require(after == cmb_rings_.begin() || std::prev(after)->second <= *ring.cmb_offset, IONIC_ADMIN_BAD_ATTRIBUTE,
            "the ring overlaps another in the CMB");
}

void Engine::track_cmb(const WorkQueue& queue, bool in_use) {
    const Ring& ring = queue.place();
    if (ring.cmb_offset && in_use) cmb_rings_[*ring.cmb_offset] = *ring.cmb_offset + ring.size();
    if (ring.cmb_offset && !in_use) cmb_rings_.erase(*ring.cmb_offset);
}

}  // namespace ionic::model
