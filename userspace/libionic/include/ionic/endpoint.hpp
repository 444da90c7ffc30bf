// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Creating, adopting and connecting an RC queue pair. QueuePair adds the posting.
#pragma once

#include <random>

#include "detail/adoption.hpp"
#include "domain.hpp"

namespace ionic {
inline namespace v1 {

struct EndpointOptions {
    uint32_t sends = 255, receives = 255, inline_bytes = 24;
    // The program needs incoming writes to land in order. A relaxed domain refuses this.
    bool ordered_writes = false;
    // By default, the first IPv4 address, or else index 0.
    int gid_index = -1;
};

// What a peer needs in order to connect. It can be sent as plain bytes.
struct Address {
    ibv_gid gid;
    uint32_t qp_num, psn;
    ibv_mtu mtu;
};

class Endpoint {
public:
    Endpoint(Endpoint&&) = default;
    // It would free the domains before the QP that is in them.
    Endpoint& operator=(Endpoint&&) = delete;

    [[nodiscard]] ibv_qp* verbs() const { return qp_.get(); }
    [[nodiscard]] uint32_t number() const { return qp_->qp_num; }

    [[nodiscard]] Address address() const {
        ibv_port_attr port{};
        Address own{{}, number(), psn_, {}};
        detail::succeed(ibv_query_port(qp_->context, 1, &port), "querying the port");
        detail::succeed(ibv_query_gid(qp_->context, 1, gid_index(), &own.gid) ? errno : 0, "querying the GID");
        own.mtu = port.active_mtu;
        return own;
    }

    // `access` is what the peer may do with this domain's regions.
    void connect(const Address& peer, unsigned access = remote_access) {
        constexpr uint8_t reads_in_flight = 15, about_1_ms = 13, about_270_ms = 16, most_retries = 7;
        ibv_qp_attr attributes{};
        attributes.port_num = attributes.ah_attr.port_num = attributes.ah_attr.is_global = 1;
        attributes.qp_access_flags = access & ~local_access;
        attributes.ah_attr.grh.dgid = peer.gid;
        attributes.ah_attr.grh.sgid_index = uint8_t(gid_index());
        attributes.ah_attr.grh.hop_limit = 64;
        attributes.path_mtu = std::min(peer.mtu, address().mtu);
        attributes.dest_qp_num = peer.qp_num;
        attributes.rq_psn = peer.psn;
        attributes.sq_psn = psn_;
        attributes.max_rd_atomic = attributes.max_dest_rd_atomic = reads_in_flight;
        attributes.min_rnr_timer = about_1_ms;
        attributes.timeout = about_270_ms;
        attributes.retry_cnt = attributes.rnr_retry = most_retries;
        const auto move = [&](ibv_qp_state state, int mask, const char* hint) {
            attributes.qp_state = state;
            detail::succeed(ibv_modify_qp(verbs(), &attributes, IBV_QP_STATE | mask),
                            "connecting QP " + std::to_string(number()) + hint);
        };
        move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, " (is it connected already?)");
        move(IBV_QPS_RTR,
             IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                 IBV_QP_MIN_RNR_TIMER,
             " (can the peer's address be reached?)");
        move(IBV_QPS_RTS,
             IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC, "");
    }

protected:
    Endpoint(const Domain& domain, ibv_cq* cq, const EndpointOptions& options, Locking locking, Place place)
        : gid_index_(options.gid_index) {
        detail::insist(!options.ordered_writes || domain.ordering() == Ordering::strict, "creating a QP",
                       "a relaxed domain cannot keep writes in order");
        ibv_context* context = domain.pd()->context;
        ibv_td_init_attr threads{};
        if (locking == Locking::none)
            td_ = detail::own(ibv_alloc_td(context, &threads), ibv_dealloc_td, "creating a thread domain");
        // A parent domain of its own keeps the placement from affecting other QPs.
        ibv_parent_domain_init_attr parent{};
        parent.pd = domain.pd();
        parent.td = td_.get();
        parent_ = detail::own(ibv_alloc_parent_domain(context, &parent), ibv_dealloc_pd, "creating a parent domain");
        if (place != Place::granted)
            detail::succeed(ionic_dv_pd_set_sqcmb(parent_.get(), place != Place::host, place == Place::express, true),
                            "asking for express doorbells");

        ibv_qp_init_attr wanted{
            nullptr, cq, cq, nullptr, {options.sends, options.receives, 1, 1, options.inline_bytes}, IBV_QPT_RC, 0};
        adopt(detail::own(ibv_create_qp(parent_.get(), &wanted), ibv_destroy_qp, "creating a QP"), locking, place);
    }

    Endpoint(ibv_qp* qp, Locking locking, Place place) { adopt(detail::borrow(qp), locking, place); }

    [[nodiscard]] detail::QueuePairState& state() const { return *state_; }

private:
    friend class CommandList;

    void adopt(detail::Owner<ibv_qp> qp, Locking locking, Place place) {
        qp_ = std::move(qp);
        if (const char* objection = ionic_adopt_qp(verbs(), detail::layout_version, locking, place, &state_))
            throw Error(EINVAL, "adopting QP " + std::to_string(number()) + ": " + objection);
    }

    [[nodiscard]] int gid_index() const {
        constexpr uint8_t ipv4_prefix[12] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
        if (gid_index_ >= 0) return gid_index_;
        ibv_gid gid;
        for (int index = 0; !ibv_query_gid(qp_->context, 1, index, &gid); ++index)
            if (std::ranges::equal(ipv4_prefix, std::span(gid.raw).first(sizeof ipv4_prefix))) return index;
        return 0;
    }

    detail::Owner<ibv_td> td_{nullptr, nullptr};
    detail::Owner<ibv_pd> parent_{nullptr, nullptr};
    detail::Owner<ibv_qp> qp_{nullptr, nullptr};
    detail::QueuePairState* state_ = nullptr;
    int gid_index_ = -1;
    uint32_t psn_ = std::random_device{}() & 0xffffff;
};

}  // namespace v1
}  // namespace ionic
