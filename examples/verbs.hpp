// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The usual libibverbs chores, for the examples and the VM tests. Nothing here is particular to ionic.
#pragma once

#include <infiniband/verbs.h>
#include <sys/mman.h>

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <system_error>

namespace verbs {

struct Destroy {
    void operator()(ibv_context* object) const { ibv_close_device(object); }
    void operator()(ibv_pd* object) const { ibv_dealloc_pd(object); }
    void operator()(ibv_td* object) const { ibv_dealloc_td(object); }
    void operator()(ibv_mr* object) const { ibv_dereg_mr(object); }
    void operator()(ibv_mw* object) const { ibv_dealloc_mw(object); }
    void operator()(ibv_ah* object) const { ibv_destroy_ah(object); }
    void operator()(ibv_cq* object) const { ibv_destroy_cq(object); }
    void operator()(ibv_qp* object) const { ibv_destroy_qp(object); }
    void operator()(ibv_srq* object) const { ibv_destroy_srq(object); }
    void operator()(ibv_comp_channel* object) const { ibv_destroy_comp_channel(object); }
};

template <class T>
using Owner = std::unique_ptr<T, Destroy>;

inline void check(int error, const std::string& what) {
    if (error) throw std::system_error(error, std::generic_category(), what);
}

template <class T>
Owner<T> own(T* object, const std::string& what) {
    if (!object) throw std::system_error(errno, std::generic_category(), what);
    return Owner<T>(object);
}

inline Owner<ibv_context> open_device(const std::string& name) {
    const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(nullptr), ibv_free_device_list);
    for (ibv_device** device = list.get(); device && *device; ++device)
        if (name == ibv_get_device_name(*device)) return own(ibv_open_device(*device), name);
    throw std::runtime_error(name + ": no such RDMA device");
}

inline constexpr int ipv4_gid_index = 1;
inline constexpr unsigned remote_access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr unsigned full_access = IBV_ACCESS_LOCAL_WRITE | remote_access;

// Zeroed pages.
class Pages : public std::span<uint8_t> {
public:
    explicit Pages(size_t size, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int fd = -1) {
        void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
        check(start == MAP_FAILED ? errno : 0, "mmap");
        span::operator=({static_cast<uint8_t*>(start), size});
    }
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages() { munmap(data(), size()); }

    [[nodiscard]] uint64_t address(size_t offset = 0) const { return reinterpret_cast<uintptr_t>(data()) + offset; }
};

struct Region : Pages {
    Region(ibv_pd* pd, size_t size, unsigned access = full_access, int flags = MAP_PRIVATE | MAP_ANONYMOUS)
        : Pages(size, flags), mr(own(ibv_reg_mr_iova2(pd, data(), size, address(), access), "ibv_reg_mr")) {}

    [[nodiscard]] ibv_sge sge(size_t offset, size_t length) const {
        return {address(offset), uint32_t(length), mr->lkey};
    }

    Owner<ibv_mr> mr;
};

// What one side must tell the other.
struct Address {
    ibv_gid gid;
    uint32_t qpn;
};

inline Address address_of(ibv_qp* qp, int gid_index = ipv4_gid_index) {
    Address address{.qpn = qp->qp_num};
    check(ibv_query_gid(qp->context, 1, gid_index, &address.gid) ? errno : 0, "ibv_query_gid");
    return address;
}

inline ibv_ah_attr route_to(const Address& peer, int gid_index = ipv4_gid_index) {
    return {
        .grh = {.dgid = peer.gid, .sgid_index = uint8_t(gid_index), .hop_limit = 64}, .is_global = 1, .port_num = 1};
}

struct Tuning {
    int gid_index = ipv4_gid_index;
    ibv_mtu mtu = IBV_MTU_4096;
    uint32_t psn = 0;
    uint8_t timeout = 14, retries = 7, rnr_retries = 7;
    unsigned access = remote_access;
    ibv_qp_state state = IBV_QPS_RTS;
};

inline void connect(ibv_qp* qp, const Address& peer, const Tuning& tuning = {}) {
    ibv_qp_attr attr{.path_mtu = tuning.mtu,
                     .rq_psn = tuning.psn,
                     .sq_psn = tuning.psn,
                     .dest_qp_num = peer.qpn,
                     .qp_access_flags = tuning.access,
                     .ah_attr = route_to(peer, tuning.gid_index),
                     .max_rd_atomic = 15,
                     .max_dest_rd_atomic = 16,
                     .min_rnr_timer = 12,
                     .port_num = 1,
                     .timeout = tuning.timeout,
                     .retry_cnt = tuning.retries,
                     .rnr_retry = tuning.rnr_retries};
    const auto move = [&](ibv_qp_state state, int mask) {
        attr.qp_state = state;
        if (state <= tuning.state) check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), "ibv_modify_qp");
    };
    move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                          IBV_QP_MIN_RNR_TIMER);
    move(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

// Makes a UD QP ready.
inline void activate(ibv_qp* qp, uint32_t qkey) {
    ibv_qp_attr attr{.qkey = qkey, .port_num = 1};
    for (const auto& [state, mask] :
         {std::pair<ibv_qp_state, int>{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
          {IBV_QPS_RTR, 0},
          {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
        attr.qp_state = state;
        check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), "ibv_modify_qp");
    }
}

inline void post_send(ibv_qp* qp, ibv_send_wr request) {
    ibv_send_wr* bad = nullptr;
    check(ibv_post_send(qp, &request, &bad), "ibv_post_send");
}

inline void post_receive(ibv_qp* qp, ibv_sge sge, uint64_t id = 0) {
    ibv_recv_wr request{.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad = nullptr;
    check(ibv_post_recv(qp, &request, &bad), "ibv_post_recv");
}

inline std::optional<ibv_wc> poll(ibv_cq* cq, std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (bool late = false; !late;) {
        late = std::chrono::steady_clock::now() >= deadline;
        ibv_wc completion{};
        const int count = ibv_poll_cq(cq, 1, &completion);
        check(count < 0 ? EIO : 0, "ibv_poll_cq");
        if (count) return completion;
    }
    return std::nullopt;
}

inline ibv_wc next_completion(ibv_cq* cq) {
    const auto completion = poll(cq, std::chrono::seconds(30));
    check(completion ? 0 : ETIMEDOUT, "waiting for a completion");
    return *completion;
}

inline ibv_wc next_success(ibv_cq* cq) {
    const ibv_wc completion = next_completion(cq);
    if (completion.status)
        throw std::runtime_error("request " + std::to_string(completion.wr_id) + ": " +
                                 ibv_wc_status_str(completion.status));
    return completion;
}

}  // namespace verbs
