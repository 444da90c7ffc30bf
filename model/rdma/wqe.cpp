// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/wqe.hpp"

#include "ionic-fields.hpp"

namespace ionic::model {
namespace {

constexpr std::array<uint8_t, IONIC_V1_OPCODES> v2_opcodes = IONIC_V2_OPCODE_TABLE;

void refuse(WorkRequest& request, ionic_cqe_status status, const char* why) {
    request.status = status;
    request.malformed = why;
}

WorkRequest decode_header(Bytes slot) {
    const auto wqe = load<ionic_wqe>(slot);
    return {.wqe = wqe, .index = uint16_t(le64toh(wqe.header.index)), .flags = be16toh(wqe.header.flags)};
}

void decode_list(WorkRequest& request, Bytes slot, bool speculative_allowed) {
    const unsigned format = field_get(IONIC_WQE_FORMAT, request.flags), count = request.wqe.header.count;
    const size_t first = format == IONIC_SGL_PLAIN ? IONIC_WQE_PAYLOAD : IONIC_WQE_SPEC_SGES;
    const auto& lengths = request.wqe.send.payload;
    if (format > IONIC_SGL_SPEC16 || (format != IONIC_SGL_PLAIN && !speculative_allowed))
        return refuse(request, IONIC_STATUS_BAD_SGL, "a list format that the queue does not allow");
    if (!fits(first, count * sizeof(ionic_sge), slot.size()) ||
        (format == IONIC_SGL_SPEC32 && count > std::size(lengths.lengths32)) ||
        (format == IONIC_SGL_SPEC16 && count > std::size(lengths.lengths16)))
        return refuse(request, IONIC_STATUS_BAD_SGL, "more SGEs than the slot holds");

    uint64_t total = 0;
    request.list.reserve(count);
    for (unsigned i = 0; i < count; ++i) {
        const auto sge = load<ionic_sge>(slot, first + i * sizeof(ionic_sge));
        const uint32_t length = be32toh(sge.length);
        if ((format == IONIC_SGL_SPEC32 && be32toh(lengths.lengths32[i]) != length) ||
            (format == IONIC_SGL_SPEC16 && be16toh(lengths.lengths16[i]) != length))
            return refuse(request, IONIC_STATUS_BAD_SGL, "a speculative length differs from its SGE's");
        request.list.push_back({be64toh(sge.addr), length, be32toh(sge.lkey)});
        total += length;
    }
    if (total != request.length) refuse(request, IONIC_STATUS_BAD_SGL, "the SGEs do not add up to the length");
}

void decode_atomic(WorkRequest& request, unsigned firmware_version) {
    const ionic_wqe_atomic& body = request.wqe.atomic;
    request.length = sizeof(uint64_t);
    request.list = {
        {be64toh(body.sge.addr), request.length, be32toh(firmware_version == 1 ? body.sge.lkey : body.lkey)}};
    if (request.wqe.header.count != 1 || (firmware_version == 1 && be32toh(body.sge.length) != request.length))
        refuse(request, IONIC_STATUS_BAD_SGL, "an atomic needs one SGE of 8 bytes");
}

}  // namespace

WorkRequest decode_send(Bytes slot, unsigned firmware_version, bool speculative_allowed) {
    WorkRequest request = decode_header(slot);
    size_t opcode = request.wqe.header.opcode;
    if (firmware_version == 2) opcode = std::ranges::find(v2_opcodes, opcode) - v2_opcodes.begin();
    if (opcode >= IONIC_V1_OPCODES) {
        refuse(request, IONIC_STATUS_LOCAL_OPERATION, "unknown opcode");
        return request;
    }
    request.opcode = ionic_v1_opcode(opcode);
    if (request.changes_keys()) return request;

    request.length = be32toh(request.wqe.send.length);
    if (request.flags & IONIC_WQE_INLINE) {
        if (request.fetches() || !fits(IONIC_WQE_PAYLOAD, request.length, slot.size()))
            refuse(request, IONIC_STATUS_LOCAL_OPERATION, "inline data that cannot be sent");
        else
            request.inline_data.assign(slot.begin() + IONIC_WQE_PAYLOAD,
                                       slot.begin() + IONIC_WQE_PAYLOAD + request.length);
    } else if (request.is_atomic()) {
        decode_atomic(request, firmware_version);
    } else if (request.length > IONIC_MAX_MESSAGE) {
        refuse(request, IONIC_STATUS_LOCAL_LENGTH, "longer than 2 GiB");
    } else {
        decode_list(request, slot, speculative_allowed);
    }
    return request;
}

WorkRequest decode_receive(Bytes slot, bool speculative_allowed) {
    WorkRequest request = decode_header(slot);
    request.length = be32toh(request.wqe.header.operand);
    decode_list(request, slot, speculative_allowed);
    return request;
}

}  // namespace ionic::model
