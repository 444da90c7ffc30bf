// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "raw_verbs.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "ionic-queues.h"

namespace raw {
namespace {

const std::filesystem::path device = "/sys/class/infiniband/ionic_0";
constexpr uint8_t gid_index = 1, hop_limit = 64;
constexpr uint32_t all_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

void require(int error, const char* what) {
    if (error) throw std::system_error(error, std::generic_category(), what);
}

}  // namespace

std::string attribute(const std::string& name) {
    std::string line;
    std::getline(std::ifstream(device / name), line);
    return line;
}

Mapping::Mapping(size_t size, int protection, int fd, uint64_t offset)
    : data(static_cast<uint8_t*>(
          mmap(nullptr, size, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, off_t(offset)))),
      size(size),
      error(data == MAP_FAILED ? errno : 0) {}

Mapping::~Mapping() {
    if (!error) munmap(data, size);
}

File::File() {
    const auto name = std::filesystem::directory_iterator(device / "device/infiniband_verbs")->path().filename();
    fd = open(("/dev/infiniband" / name).c_str(), O_RDWR | O_CLOEXEC);
    require(fd < 0 ? errno : 0, "open");
}

File::~File() { close(fd); }

int File::send(uint32_t command, std::vector<std::byte> request, std::span<std::byte> response) const {
    std::byte* const address = response.data();
    if (!response.empty()) std::memcpy(request.data(), static_cast<const void*>(&address), sizeof address);
    std::vector message = join(ib_uverbs_cmd_hdr{command, uint16_t((sizeof(ib_uverbs_cmd_hdr) + request.size()) / 4),
                                                 uint16_t(response.size() / 4)});
    message.insert(message.end(), request.begin(), request.end());
    return write(fd, message.data(), message.size()) < 0 ? errno : 0;
}

int File::send_extended(uint32_t command, const std::vector<std::byte>& core,
                        const std::vector<std::byte>& driver) const {
    std::vector message = join(ib_uverbs_cmd_hdr{IB_USER_VERBS_CMD_FLAG_EXTENDED | command, uint16_t(core.size() / 8)},
                               ib_uverbs_ex_cmd_hdr{.provider_in_words = uint16_t(driver.size() / 8)});
    for (const auto* part : {&core, &driver}) message.insert(message.end(), part->begin(), part->end());
    return write(fd, message.data(), message.size()) < 0 ? errno : 0;
}

Context::Context() {
    const auto reply = call<Reply<ib_uverbs_get_context_resp, ionic_ctx_resp>>(
        IB_USER_VERBS_CMD_GET_CONTEXT, ib_uverbs_get_context{}, ionic_ctx_req{});
    require(reply.error, "get context");
    events_ = int(reply.core.async_fd);
    info = reply.driver;
    const auto domain = alloc_pd();
    require(domain.error, "allocate PD");
    pd = domain.core.pd_handle;
    inet_pton(AF_INET6, attribute("ports/1/gids/1").c_str(), gid_.data());
}

Context::~Context() { close(events_); }

ionic_qdesc Context::ring(uint8_t depth_log2, uint8_t stride_log2) {
    const Mapping& memory = rings_.emplace_back(size_t{1} << (depth_log2 + stride_log2));
    return {memory.address(), uint32_t(memory.size), uint16_t((1 << depth_log2) - 1), depth_log2, stride_log2};
}

ib_uverbs_query_device_resp Context::limits() const {
    const auto reply =
        call<Reply<ib_uverbs_query_device_resp>>(IB_USER_VERBS_CMD_QUERY_DEVICE, ib_uverbs_query_device{});
    require(reply.error, "query device");
    return reply.core;
}

std::optional<uint32_t> Context::next_event() const {
    pollfd waiting{events_, POLLIN};
    ib_uverbs_async_event_desc event{};
    if (poll(&waiting, 1, 10'000) != 1 || read(events_, &event, sizeof event) != sizeof event) return std::nullopt;
    return event.event_type;
}

CqRequest Context::cq_request(uint8_t depth_log2) {
    CqRequest request{{.cqe = 16, .comp_channel = -1}, {.udma_mask = all_pipelines()}};
    for (unsigned i = 0; i < info.udma_count; ++i) request.driver.cq[i] = ring(depth_log2, IONIC_CQE_LOG2);
    return request;
}

QpRequest Context::qp_request(const Cq& cq, uint8_t type, uint8_t depth_log2) {
    return {{.pd_handle = pd,
             .send_cq_handle = cq.core.cq_handle,
             .recv_cq_handle = cq.core.cq_handle,
             .max_send_wr = 16,
             .max_recv_wr = 16,
             .max_send_sge = 1,
             .max_recv_sge = 1,
             .qp_type = type},
            {.sq = ring(depth_log2, IONIC_WQE_MIN_LOG2), .rq = ring(depth_log2, IONIC_WQE_MIN_LOG2)}};
}

SrqRequest Context::srq_request(uint8_t depth_log2) {
    return {{.pd_handle = pd, .max_wr = 16, .max_sge = 1}, {.rq = ring(depth_log2, IONIC_WQE_MIN_LOG2)}};
}

Cq Context::create(const CqRequest& request) const {
    return call<Cq>(IB_USER_VERBS_CMD_CREATE_CQ, request.core, request.driver);
}

Qp Context::create(const QpRequest& request) const {
    return call<Qp>(IB_USER_VERBS_CMD_CREATE_QP, request.core, request.driver);
}

Srq Context::create(const SrqRequest& request) const {
    return call<Srq>(IB_USER_VERBS_CMD_CREATE_SRQ, request.core, request.driver);
}

Region Context::reg(const Mapping& memory, size_t offset, size_t length) const {
    return create(region_request(memory, offset, length));
}

ib_uverbs_reg_mr Context::region_request(const Mapping& memory, size_t offset, size_t length) const {
    const uint64_t start = memory.address() + offset;
    return {0, start, length ? length : memory.size - offset, start, pd, all_access};
}

Region Context::create(const ib_uverbs_reg_mr& request) const {
    return call<Region>(IB_USER_VERBS_CMD_REG_MR, request);
}

Reply<ib_uverbs_alloc_pd_resp> Context::alloc_pd() const {
    return call<Reply<ib_uverbs_alloc_pd_resp>>(IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{});
}

Reply<ib_uverbs_alloc_mw_resp> Context::alloc_mw() const {
    return call<Reply<ib_uverbs_alloc_mw_resp>>(IB_USER_VERBS_CMD_ALLOC_MW,
                                                ib_uverbs_alloc_mw{.pd_handle = pd, .mw_type = IBV_MW_TYPE_2});
}

ib_uverbs_create_ah Context::ah_request() const {
    ib_uverbs_create_ah request{
        .pd_handle = pd,
        .attr = {.grh = {.sgid_index = gid_index, .hop_limit = hop_limit}, .is_global = 1, .port_num = 1}};
    std::ranges::copy(gid_, request.attr.grh.dgid);
    return request;
}

Ah Context::create(const ib_uverbs_create_ah& request) const { return call<Ah>(IB_USER_VERBS_CMD_CREATE_AH, request); }

int Context::destroy(const Cq& cq) const {
    return call<Reply<ib_uverbs_destroy_cq_resp>>(IB_USER_VERBS_CMD_DESTROY_CQ,
                                                  ib_uverbs_destroy_cq{.cq_handle = cq.core.cq_handle})
        .error;
}

int Context::destroy(const Qp& qp) const {
    return call<Reply<ib_uverbs_destroy_qp_resp>>(IB_USER_VERBS_CMD_DESTROY_QP,
                                                  ib_uverbs_destroy_qp{.qp_handle = qp.core.qp_handle})
        .error;
}

int Context::destroy(const Region& region) const {
    return send(IB_USER_VERBS_CMD_DEREG_MR, join(ib_uverbs_dereg_mr{region.core.mr_handle}));
}

ib_uverbs_modify_qp Context::loopback(const Qp& qp) const {
    ib_uverbs_modify_qp attributes{
        .dest = {.sgid_index = gid_index, .hop_limit = hop_limit, .is_global = 1, .port_num = 1},
        .qp_handle = qp.core.qp_handle,
        .dest_qp_num = qp.core.qpn,
        .qp_access_flags = all_access,
        .path_mtu = IBV_MTU_1024,
        .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = 12,
        .port_num = 1,
        .timeout = 18,
        .retry_cnt = 7,
        .rnr_retry = 6};
    std::ranges::copy(gid_, attributes.dest.dgid);
    return attributes;
}

// Only the extended command carries a rate limit.
int Context::modify(ib_uverbs_modify_qp attributes, ibv_qp_state state, uint32_t mask, uint32_t rate_limit) const {
    attributes.qp_state = state;
    attributes.attr_mask = IBV_QP_STATE | mask;
    return send_extended(IB_USER_VERBS_EX_CMD_MODIFY_QP, join(attributes, std::array<uint32_t, 2>{rate_limit}));
}

int Context::connect(const ib_uverbs_modify_qp& attributes) const {
    const std::pair<ibv_qp_state, uint32_t> steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                          IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC}};
    for (const auto& [state, mask] : steps)
        if (const int error = modify(attributes, state, mask)) return error;
    return 0;
}

Reply<ib_uverbs_query_qp_resp> Context::query(const Qp& qp) const {
    return call<Reply<ib_uverbs_query_qp_resp>>(IB_USER_VERBS_CMD_QUERY_QP,
                                                ib_uverbs_query_qp{.qp_handle = qp.core.qp_handle, .attr_mask = ~0U});
}

}  // namespace raw
