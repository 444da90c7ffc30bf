// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A host's commands: nearly right ones, with a few bytes spoiled.
#include "host.hpp"
#include "ionic-model.h"

namespace ionic::model::fuzz {

uint32_t Host::some_id() { return input_.mostly<uint32_t>({Driver::qp, Driver::cq, 0, 3, 4, 8, 9}); }

uint16_t Host::some_access() { return input_.any<uint8_t>() ^ 0x1f; }

ionic_page_map Host::some_ring() {
    if (input_.sometimes()) return {.count = input_.mostly<uint32_t>({4, 2, 0}), .addr = page_table};
    return {.count = 1, .addr = input_.mostly({spare_ring, Driver::sq, commands, cmb_size - page_size})};
}

bool Host::submit_bytes(uint8_t opcode, Bytes payload) {
    constexpr size_t slot_size = 1 << IONIC_ADMIN_STRIDE_LOG2;
    const uint16_t length = input_.rarely() ? input_.any<uint16_t>() : payload.size();
    const WritableBytes ring = driver_.at(commands, slots * slot_size);
    const size_t start = command_slots_ % slots * slot_size;
    store(ring, start, ionic_admin_header{.opcode = opcode, .length = length});
    const size_t first = start + sizeof(ionic_admin_header);
    for (size_t i = 0; i < payload.size(); ++i) ring[(first + i) % ring.size()] = payload[i];
    command_slots_ += (sizeof(ionic_admin_header) + payload.size() + slot_size - 1) / slot_size;
    in_step_ &= length == payload.size();

    const uint64_t answer = answers + answers_read_++ % slots * sizeof(ionic_cqe);
    put(answer, load<ionic_cqe>({}));
    const auto before = driver_.nic.rdma().census();
    driver_.ring_admin(command_queue, command_slots_ % slots);
    const auto entry = load<ionic_cqe>(driver_.at(answer, sizeof(ionic_cqe)));
    const bool refused = type_of(entry) == IONIC_CQE_ADMIN && status_of(entry);
    if (in_step_ && refused)
        check(driver_.nic.rdma().census() == before, "a refused command creates and destroys nothing");
    driver_.ring(QueueType::cq, answer_cq, answers_read_ % slots, 0);
    return !refused;
}

template <class Command>
void Host::submit(uint8_t opcode, const Command& command) {
    submit_bytes(opcode, bytes_of(input_.spoiled(command)));
}

ionic_admin_modify_qp Host::some_change() {
    const uint8_t profile = input_.below(4);
    return {.mask = htobe32(input_.mostly<uint32_t>({IBV_QP_STATE, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY,
                                                     IBV_QP_PATH_MTU, IBV_QP_AV, IBV_QP_RATE_LIMIT, IBV_QP_ACCESS_FLAGS,
                                                     IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC,
                                                     IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY, ~0U})),
            .header_profile = profile,
            .flags = htobe16(input_.mostly<uint16_t>({0xffff, 0})),
            .rq_psn = shape_.psn,
            .sq_psn = shape_.psn,
            .qkey_or_dest_qpn = Driver::qp,
            .rate_limit = input_.mostly<uint32_t>({0, 1, 1'000'000}),
            .mtu_log2 = input_.mostly<uint8_t>({10, 8, 12}),
            .retry = input_.mostly<uint8_t>({0x77, 0, 0x11}),
            .ack_timeout = input_.mostly<uint8_t>({10, 0, 31}),
            .responder_depth = input_.mostly<uint8_t>({3, 0, 1}),
            .initiator_depth = input_.mostly<uint8_t>({3, 0, 1}),
            .path = field_prep(IONIC_PATH_HEADER_SIZE, header_size(profile)) | input_.below(4),
            .state = uint8_t(input_.below(8)),
            .header_addr = header_of(profile),
            .id = Driver::qp};
}

void Host::change_qp() {
    if (input_.rarely()) return submit(IONIC_ADMIN_DESTROY_MR, ionic_admin_destroy{some_key()});
    const ionic_admin_modify_qp change = some_change();
    if (!submit_bytes(IONIC_ADMIN_MODIFY_QP, bytes_of(change))) return;
    if (be32toh(change.mask) & IBV_QP_STATE && change.state == IONIC_QP_RESET) {
        sends_ = 0;
        if (!shape_.shared_receives) receives_ = 0;
    }
}

void Host::upset_firmware(Options& options) {
    in_step_ = false;
    const uint32_t soon = 1 + input_.below(3);
    switch (input_.below(10)) {
    case 0:
        return driver_.nic.release_commands();
    case 1:
        return driver_.nic.stop_firmware();
    case 2:
        return driver_.nic.restart_firmware();
    case 3:
        return driver_.nic.vanish();
    case 4:
        options.nonsense_identity = options.nonsense_cqe = options.nonsense_event = options.try_again = 0.5;
        return;
    default:
        options.*input_.one_of({&Options::fail_command, &Options::stall_command, &Options::fail_admin,
                                &Options::stall_admin_command, &Options::command_delay}) = soon;
    }
}

void Host::admin_command() {
    const uint8_t opcode = input_.below(IONIC_ADMIN_DESTROY_SRQ + 2), profile = input_.below(4);
    const auto work_queue = [&] {
        return ionic_admin_work_queue{some_id(), input_.mostly<uint8_t>({3, 0, 8}), 6, 0, 12, some_ring()};
    };
    switch (opcode) {
    case IONIC_ADMIN_CREATE_CQ:
        return submit(opcode, ionic_admin_create_cq{0, depth_log2, IONIC_CQE_LOG2, 0, 12, 0, some_id(), some_ring()});
    case IONIC_ADMIN_CREATE_QP:
        return submit(opcode, ionic_admin_create_qp{0, htobe32(input_.any<uint16_t>() & ~0x18f8), work_queue(),
                                                    work_queue(), some_id(), 0, uint8_t(input_.below(4))});
    case IONIC_ADMIN_CREATE_MR:
        return submit(opcode, ionic_admin_create_mr{.iova = some_address(),
                                                    .length = some_length(),
                                                    .key = input_.sometimes() ? some_key() : 0x701,
                                                    .map = some_ring(),
                                                    .flags = uint16_t(some_access() | input_.below(16) << 12),
                                                    .page_log2 = input_.mostly<uint8_t>({12, 21, 30})});
    case IONIC_ADMIN_DESTROY_MR:
        return submit(opcode, ionic_admin_destroy{some_key()});
    case IONIC_ADMIN_MODIFY_QP: {
        ionic_admin_modify_qp change = some_change();
        change.id = some_id();
        return submit(opcode, change);
    }
    case IONIC_ADMIN_QUERY_QP:
        return submit(opcode, ionic_admin_query_qp{results, results, results, 0, some_id()});
    case IONIC_ADMIN_CREATE_AH:
        return submit(opcode,
                      ionic_admin_create_ah{header_of(profile), header_size(profile), 0, some_id(), 0, profile});
    case IONIC_ADMIN_CREATE_SRQ: {
        const ionic_page_map ring = some_ring();
        return submit(opcode, ionic_admin_create_srq{ring.addr, ring.count, 0, 0, 0, 0, input_.sometimes(), depth_log2,
                                                     6, 12, profile, sizeof(ionic_id_response), results});
    }
    case IONIC_ADMIN_MODIFY_SRQ:
        return submit(opcode, ionic_admin_modify_srq{some_id(), 2});
    case IONIC_ADMIN_STATS_HEADERS:
    case IONIC_ADMIN_STATS_VALUES:
    case IONIC_ADMIN_QP_STATS_HEADERS:
    case IONIC_ADMIN_QP_STATS_VALUES:
        return submit(opcode, ionic_admin_stats{results, page_size, some_id()});
    default:
        return submit(opcode, ionic_admin_destroy{some_id()});
    }
}

ionic_cmd Host::some_device_command() {
    const uint8_t opcode = input_.below(IONIC_CMD_DISCOVER_CMB + 2), small = input_.below(9);
    switch (opcode) {
    case IONIC_CMD_PORT_INIT:
    case IONIC_CMD_PORT_GETATTR:
    case IONIC_CMD_PORT_SETATTR:
        return {.port = {opcode, 0, small, 0, input_.below(3), results}};
    case IONIC_CMD_LIF_INIT:
        return {.lif = {.opcode = opcode, .info_addr = Driver::info}};
    case IONIC_CMD_RX_FILTER_ADD:
    case IONIC_CMD_RX_FILTER_DEL:
        return {.filter = {opcode, 0, 0, small, small, {5}}};
    case IONIC_CMD_Q_IDENTIFY:
        return {.queue_identify = {opcode, 0, 0, small, input_.sometimes()}};
    case IONIC_CMD_Q_INIT:
        return ethernet_queue(small);
    case IONIC_CMD_Q_CONTROL:
        return {.queue_control = {opcode, small, 0, 0, input_.sometimes()}};
    case IONIC_CMD_RDMA_CREATE_EQ:
    case IONIC_CMD_RDMA_CREATE_CQ:
    case IONIC_CMD_RDMA_CREATE_ADMINQ:
        return {.rdma_queue = {opcode, 0, 0, some_id(), some_id(), 0, depth_log2, small, some_ring().addr}};
    default:
        return {.bytes = {opcode, small}};
    }
}

void Host::device_command() {
    const ionic_cmd command = input_.spoiled(some_device_command());
    in_step_ &= command.opcode != IONIC_CMD_RDMA_CREATE_ADMINQ;
    if (input_.sometimes()) {
        driver_.devcmd(command);
        return;
    }
    announce(IONIC_QTYPE_ADMIN, command);
}

}  // namespace ionic::model::fuzz
