// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A host's WQEs, descriptors and doorbells: nearly right ones, with a few bytes spoiled.
#include "host.hpp"

namespace ionic::model::fuzz {
namespace {

void add_flags(WritableBytes slot, uint16_t flags) {
    constexpr size_t at = offsetof(ionic_wqe_header, flags);
    store(slot, at, uint16_t(load<uint16_t>(slot, at) | htobe16(flags)));
}

}  // namespace

// Returns the total length.
uint32_t Host::write_list(WritableBytes slot) {
    const auto format = input_.one_of({IONIC_SGL_PLAIN, IONIC_SGL_PLAIN, IONIC_SGL_SPEC32, IONIC_SGL_SPEC16});
    const size_t first = format == IONIC_SGL_PLAIN ? IONIC_WQE_PAYLOAD : IONIC_WQE_SPEC_SGES;
    const uint8_t count = input_.mostly<uint8_t>({1, 1, 2, 0, 3, 9});
    uint32_t total = 0;
    for (size_t i = 0; i < count && first + (i + 1) * sizeof(ionic_sge) <= slot.size(); ++i) {
        const uint32_t length = some_length();
        store(slot, first + i * sizeof(ionic_sge),
              ionic_sge{htobe64(some_address()), htobe32(length), htobe32(some_key())});
        if (format == IONIC_SGL_SPEC32 && i < 8) store(slot, IONIC_WQE_PAYLOAD + 4 * i, htobe32(length));
        if (format == IONIC_SGL_SPEC16 && i < 16) store(slot, IONIC_WQE_PAYLOAD + 2 * i, htobe16(length));
        total += length;
    }
    store(slot, offsetof(ionic_wqe_header, count), count);
    add_flags(slot, field_prep(IONIC_WQE_FORMAT, format));
    return total;
}

void Host::write_body(WritableBytes slot, ionic_v1_opcode opcode) {
    const auto body = [&](const auto& fields) { store(slot, sizeof(ionic_wqe_header), fields); };
    const uint64_t address = htobe64(some_address());
    const uint32_t key = htobe32(some_key());
    switch (opcode) {
    case IONIC_V1_FAST_REG:
        return body(ionic_wqe_fast_reg{address, htobe64(some_length()), htobe64(input_.below(2)), htobe64(page_table),
                                       htobe32(input_.below(6)), htobe16(some_access()), 0, 12});
    case IONIC_V1_BIND:
        return body(ionic_wqe_bind{address, htobe64(some_length()), key,
                                   htobe16(some_access() | (input_.sometimes() ? IONIC_MR_INVALIDATABLE : 0))});
    case IONIC_V1_COMPARE_SWAP:
    case IONIC_V1_FETCH_ADD: {
        const ionic_sge result{htobe64(some_address()), htobe32(sizeof(uint64_t)), htobe32(some_key())};
        return body(ionic_wqe_atomic{address, key, 1, 0, result.lkey, result});
    }
    default:
        if (shape_.type == IONIC_QP_UD)
            body(ionic_wqe_send{htobe32(address_handle), htobe32(Driver::qp),
                                htobe32(input_.one_of({Driver::qp, ~0U}))});
        else
            body(ionic_wqe_rdma{address, key});
        const bool inlined = input_.sometimes();
        if (inlined) add_flags(slot, IONIC_WQE_INLINE);
        store(slot, offsetof(ionic_wqe, send.length), htobe32(inlined ? input_.below(slot.size()) : write_list(slot)));
    }
}

void Host::post_send() {
    constexpr std::array<uint8_t, IONIC_V1_OPCODES> v2_opcodes = IONIC_V2_OPCODE_TABLE;
    const size_t stride = size_t{1} << shape_.stride_log2;
    const uint64_t address = Driver::sq + sends_ % slots * stride;
    const WritableBytes slot = driver_.at(address, stride);
    const auto opcode = ionic_v1_opcode(input_.below(IONIC_V1_OPCODES));
    const uint16_t flags = (input_.any<uint8_t>() & (IONIC_WQE_FENCE | IONIC_WQE_SOLICITED | IONIC_WQE_SIGNALED)) |
                           (sends_ & slots ? 0 : IONIC_WQE_COLOR);
    const bool version2 = driver_.nic.chip().options.firmware_version == 2;
    store(slot, 0,
          ionic_wqe_header{sends_ % slots, version2 ? v2_opcodes[opcode] : uint8_t(opcode), 1, htobe16(flags),
                           htobe32(some_key())});
    write_body(slot, opcode);

    const uint32_t next = ++sends_ % slots;
    const bool in_cmb = shape_.flags & IONIC_QP_SQ_CMB, express = in_cmb && input_.sometimes();
    if (express)
        store(slot, stride - sizeof(uint64_t),
              field_prep(IONIC_EXPRESS_QTYPE, uint8_t(QueueType::sq)) | field_prep(IONIC_DOORBELL_QID, Driver::qp) |
                  field_prep(IONIC_EXPRESS_ACTION, IONIC_EXPRESS_SCHEDULE) | next);
    input_.spoil(slot);
    const uint64_t window = express ? IONIC_CMB_EXPRESS_64 + shape_.stride_log2 - IONIC_WQE_MIN_LOG2 : IONIC_CMB_PLAIN;
    if (in_cmb) driver_.nic.write(IONIC_BAR_CMB, window * cmb_size + address, slot);
    if (!express) driver_.ring(QueueType::sq, Driver::qp, next, page());
}

void Host::post_receive() {
    const size_t stride = size_t{1} << shape_.stride_log2;
    const WritableBytes slot = driver_.at(Driver::rq + receives_ % slots * stride, stride);
    store(slot, 0, ionic_wqe_header{.index = receives_++ % slots});
    store(slot, offsetof(ionic_wqe_header, operand), htobe32(write_list(slot)));
    input_.spoil(slot);
    if (shape_.shared_receives)
        driver_.ring(QueueType::cq, 0, receives_ % slots, page(), IONIC_RING_SRQ);
    else
        driver_.ring(QueueType::rq, Driver::qp, receives_ % slots, page());
}

// The buffers are in the header templates or the data, so that a frame that is sent may well be delivered.
void Host::post_ethernet(ionic_queue_type type) {
    std::array<ionic_sg_element, 8> pieces{};
    for (ionic_sg_element& piece : std::span(pieces).first(input_.below(3)))
        piece = {input_.one_of({Driver::data, -uint64_t{8}}), uint16_t(some_length())};
    put(ethernet_ring(type) + 2 * page_size + descriptors_[type] % slots * sizeof pieces, pieces);

    const uint16_t length = some_length();
    if (type == IONIC_QTYPE_RX) return announce(type, ionic_rx_desc{input_.sometimes(), {}, length, Driver::data});
    announce(type, input_.spoiled(ionic_tx_desc{field_prep(IONIC_TX_ADDRESS, header_of(input_.below(4))) |
                                                    field_prep(IONIC_TX_SG_COUNT, input_.below(10)) | input_.below(2),
                                                length}));
}

void Host::poll() {
    driver_.poll();
    if (input_.sometimes()) driver_.ring(QueueType::cq, Driver::cq, 0, Driver::page, input_.below(5));
    if (!input_.rarely()) return;
    in_step_ = false;
    const auto type = QueueType(input_.below(8));
    const uint32_t queue = some_id(), index = input_.below(2 * slots);
    driver_.ring(type, queue, index, page(), input_.below(4));
}

}  // namespace ionic::model::fuzz
