// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// RDMA admin commands for QPs. Each checks everything before it changes anything.
#include <infiniband/verbs.h>

#include "rdma/engine.hpp"

namespace ionic::model {
namespace {

constexpr uint32_t access_flags = IONIC_QP_REMOTE_WRITE | IONIC_QP_REMOTE_READ | IONIC_QP_REMOTE_ATOMIC;
constexpr uint32_t creation_flags = access_flags | IONIC_QP_SQ_SPEC | IONIC_QP_RQ_SPEC | IONIC_QP_GLOBAL_RKEY |
                                    IONIC_QP_SQ_CMB | IONIC_QP_RQ_CMB | IONIC_QP_PRIVILEGED;
constexpr unsigned max_depth_code = 8, max_timer_code = 31;

Ring::Layout layout_of(const ionic_admin_work_queue& queue, bool in_cmb) {
    return {queue.depth_log2,         queue.stride_log2,       queue.page_log2,
            le32toh(queue.map.count), le64toh(queue.map.addr), in_cmb};
}

bool may_move(unsigned from, unsigned to) {
    switch (to) {
    case IONIC_QP_RESET:
    case IONIC_QP_ERR:
        return true;
    case IONIC_QP_INIT:
        return from <= IONIC_QP_INIT;
    case IONIC_QP_RTR:
        return from == IONIC_QP_INIT;
    case IONIC_QP_RTS:
        return from >= IONIC_QP_RTR && from != IONIC_QP_ERR;
    case IONIC_QP_SQD:
        return from == IONIC_QP_RTS || from == IONIC_QP_SQD;
    default:
        return false;
    }
}

QpAttributes updated(QpAttributes attributes, const ionic_admin_modify_qp& command) {
    const uint32_t mask = be32toh(command.mask);
    const auto take_retry = [&](uint32_t bits) { attributes.retry ^= (attributes.retry ^ command.retry) & bits; };
    if (mask & IBV_QP_RQ_PSN) attributes.rq_psn = le32toh(command.rq_psn) & mask24;
    if (mask & IBV_QP_SQ_PSN) attributes.sq_psn = le32toh(command.sq_psn) & mask24;
    if (mask & (IBV_QP_QKEY | IBV_QP_DEST_QPN)) attributes.qkey_or_dest_qpn = le32toh(command.qkey_or_dest_qpn);
    if (mask & IBV_QP_RATE_LIMIT) attributes.rate_limit = le32toh(command.rate_limit);
    if (mask & IBV_QP_PATH_MTU) attributes.mtu_log2 = command.mtu_log2;
    if (mask & IBV_QP_RETRY_CNT) take_retry(IONIC_RETRY_COUNT);
    if (mask & IBV_QP_RNR_RETRY) take_retry(IONIC_RETRY_RNR);
    if (mask & IBV_QP_MIN_RNR_TIMER) attributes.rnr_timer = command.rnr_timer;
    if (mask & IBV_QP_TIMEOUT) attributes.ack_timeout = command.ack_timeout;
    if (mask & IBV_QP_MAX_DEST_RD_ATOMIC) attributes.responder_depth = command.responder_depth;
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC) attributes.initiator_depth = command.initiator_depth;
    // Linux's driver passes an application's values on unchecked, so these are no violation.
    require(attributes.mtu_log2 >= 8 && attributes.mtu_log2 <= max_mtu_log2 && attributes.rnr_timer <= max_timer_code &&
                attributes.ack_timeout <= max_timer_code && attributes.responder_depth <= max_depth_code &&
                attributes.initiator_depth <= max_depth_code,
            IONIC_ADMIN_BAD_ATTRIBUTE);
    return attributes;
}

}  // namespace

Engine::Endpoint& Engine::endpoint(uint32_t id) { return *existing(endpoints_, id, "no such QP"); }

void Engine::create_qp(const ionic_admin_create_qp& command) {
    const uint32_t id = le32toh(command.id), flags = be32toh(command.flags), page = le16toh(command.dbid);
    const unsigned pipeline = pipeline_of(id);
    require(id > 0 && id < chip_.options.qps && !endpoints_.contains(id), IONIC_ADMIN_BAD_INDEX,
            "QP id out of range or in use");
    require(command.type == IONIC_QP_UD || (command.type == IONIC_QP_RC && id != IONIC_GSI_QP), IONIC_ADMIN_BAD_TYPE);
    require(!(flags & ~creation_flags), IONIC_ADMIN_BAD_ATTRIBUTE, "unknown flags");
    require(!(flags & IONIC_QP_PRIVILEGED) || page == 0, IONIC_ADMIN_BAD_ATTRIBUTE, "a user's QP is privileged");
    require(le32toh(command.pd) < IONIC_MAX_PDS, IONIC_ADMIN_BAD_INDEX, "no such PD");

    const auto on_this_pipeline = [&](auto& table, uint32_t queue) {
        require(pipeline_of(queue) == pipeline, IONIC_ADMIN_BAD_ATTRIBUTE, "a CQ or SRQ is on another pipeline");
        return existing(table, queue, "no such CQ or SRQ");
    };
    QueuePair::Parts parts{
        .id = id,
        .type = ionic_qp_type(command.type),
        .identity = {le32toh(command.pd), flags, ++last_serial_},
        .sq = WorkQueue(chip_, pool_, layout_of(command.sq, flags & IONIC_QP_SQ_CMB), page, flags & IONIC_QP_SQ_SPEC),
        .send_cq = on_this_pipeline(cqs_, le32toh(command.sq.cq)),
        .recv_cq = on_this_pipeline(cqs_, le32toh(command.rq.cq)),
        .events = async_events(pipeline),
    };
    if (command.rq.depth_log2 == 0)
        parts.srq = on_this_pipeline(srqs_, le32toh(command.rq.map.table_index));
    else
        parts.rq.emplace(chip_, pool_, layout_of(command.rq, flags & IONIC_QP_RQ_CMB), page, flags & IONIC_QP_RQ_SPEC);

    require_free_cmb(parts.sq);
    if (parts.rq) {
        require_free_cmb(*parts.rq);
        const Ring &sq = parts.sq.place(), &rq = parts.rq->place();
        require(!sq.cmb_offset || !rq.cmb_offset || *sq.cmb_offset + sq.size() <= *rq.cmb_offset ||
                    *rq.cmb_offset + rq.size() <= *sq.cmb_offset,
                IONIC_ADMIN_BAD_ATTRIBUTE, "the two rings overlap in the CMB");
    }
    track_cmb(parts.sq, true);
    if (parts.rq) track_cmb(*parts.rq, true);
    endpoints_.emplace(id, std::make_unique<Endpoint>(services_, std::move(parts)));
}

void Engine::destroy_qp(uint32_t id) {
    const QueuePair& qp = endpoint(id).qp;
    track_cmb(qp.parts.sq, false);
    if (qp.parts.rq) track_cmb(*qp.parts.rq, false);
    if (qp.attributes.path) qp_address_handles_.erase(qp.attributes.address_handle);
    endpoints_.erase(id);
}

void Engine::modify_qp(const ionic_admin_modify_qp& command) {
    auto& [qp, transport] = endpoint(le32toh(command.id));
    const uint32_t mask = be32toh(command.mask);
    const unsigned from = qp.state(), to = mask & IBV_QP_STATE ? field_get(IONIC_STATE_NEW, command.state) : from;
    // No violation: the QP may have failed without its driver knowing.
    require(!(mask & IBV_QP_STATE) || may_move(from, to), IONIC_ADMIN_BAD_STATE);

    QpAttributes attributes = updated(qp.attributes, command);
    // Messages under way have been cut into packets already.
    require(from <= IONIC_QP_INIT || attributes.mtu_log2 == qp.attributes.mtu_log2, IONIC_ADMIN_BAD_ATTRIBUTE,
            "the MTU of a connection cannot change");
    if (mask & IBV_QP_AV) {
        const uint32_t path = le32toh(command.path), id = field_get(IONIC_PATH_AH, path);
        const bool own = attributes.path && id == attributes.address_handle;
        require(own || (id < chip_.options.address_handles && !services_.address_handles.contains(id) &&
                        !qp_address_handles_.contains(id)),
                IONIC_ADMIN_BAD_INDEX, "address handle id out of range or in use");
        attributes.address_handle = id;
        attributes.path = Path(chip_.host, le64toh(command.header_addr), field_get(IONIC_PATH_HEADER_SIZE, path),
                               command.header_profile);
    }
    require(to != IONIC_QP_RTR || qp.parts.type == IONIC_QP_UD || attributes.path, IONIC_ADMIN_BAD_ATTRIBUTE,
            "a connection needs an address");

    if (qp.attributes.path) qp_address_handles_.erase(qp.attributes.address_handle);
    if (attributes.path) qp_address_handles_.insert(attributes.address_handle);
    qp.attributes = attributes;
    const uint32_t changed = (mask & IBV_QP_ACCESS_FLAGS ? access_flags : 0) |
                             (mask & IBV_QP_EN_SQD_ASYNC_NOTIFY ? IONIC_QP_NOTIFY_DRAINED : 0);
    uint32_t& flags = qp.parts.identity.qp_flags;
    flags ^= (flags ^ be16toh(command.flags)) & changed;

    if (to == from && to != IONIC_QP_RESET) return;
    qp.move_to(ionic_qp_state(to));
    if (to == IONIC_QP_RESET) transport = make_transport(services_, qp);
    if (to == IONIC_QP_RTR) transport->start_receiving(attributes.rq_psn);
    if (to == IONIC_QP_RTS && from == IONIC_QP_RTR) transport->start_sending(attributes.sq_psn);
    transport->wake();
}

void Engine::query_qp(const ionic_admin_query_qp& command) {
    const auto& [qp, transport] = endpoint(le32toh(command.id));
    const QpAttributes& attributes = qp.attributes;
    const uint16_t flags = htobe16(qp.parts.identity.qp_flags | (qp.draining() ? IONIC_QP_DRAINING : 0));
    const ionic_qp_report_sq send{.rnr_timer = attributes.rnr_timer,
                                  .ack_timeout = attributes.ack_timeout,
                                  .flags = flags,
                                  .qkey_or_dest_qpn = htobe32(attributes.qkey_or_dest_qpn),
                                  .rate_limit = htobe32(attributes.rate_limit),
                                  .rq_psn = htobe32(transport->receive_psn())};
    const ionic_qp_report_rq receive{
        .state_mtu = uint8_t(field_prep(IONIC_REPORT_STATE, qp.state()) | attributes.mtu_log2),
        .retry = attributes.retry,
        .initiator_depth = attributes.initiator_depth,
        .responder_depth = attributes.responder_depth,
        .sq_psn = htobe32(transport->send_psn()),
        .flags = flags};
    require(chip_.host.write(le64toh(command.sq_addr), bytes_of(send)) &&
                chip_.host.write(le64toh(command.rq_addr), bytes_of(receive)) &&
                (!command.header_addr || !attributes.path ||
                 chip_.host.write(le64toh(command.header_addr), attributes.path->bytes())),
            IONIC_ADMIN_BAD_ATTRIBUTE);
}

}  // namespace ionic::model
