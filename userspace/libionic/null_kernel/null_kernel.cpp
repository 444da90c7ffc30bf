// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#undef _FORTIFY_SOURCE
#include "null_kernel.hpp"

#include <endian.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_netlink.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdarg>
#include <cstring>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "ionic-fields.hpp"

// Null unless ThreadSanitizer is linked in.
extern "C" [[gnu::weak]] void AnnotateBenignRaceSized(const char* file, int line, const volatile void* start,
                                                      size_t size, const char* what);

namespace null_kernel {
namespace {

using ionic::field_prep;

constexpr uint64_t doorbell_offset = 0, clock_offset = 1 << 16;
constexpr uint32_t extended = IB_USER_VERBS_CMD_FLAG_EXTENDED;

std::optional<Kernel> kernel;
std::recursive_mutex mutex;
int netlink_fd = -1;
std::atomic<int> uverbs_fd = -1;
uint32_t boots = 0, last_handle = 1;
std::string netlink_reply;
std::map<uint64_t, Ring*> cmb_offers;  // each can be mapped once, as with AMD's driver
std::set<void*> device_mappings;

template <class T>
void add_attribute(uint16_t type, const T& value) {
    const nlattr header{uint16_t(sizeof header + sizeof value), type};
    netlink_reply.append(reinterpret_cast<const char*>(&header), sizeof header);
    netlink_reply.append(reinterpret_cast<const char*>(&value), sizeof value);
    netlink_reply.resize(NLA_ALIGN(netlink_reply.size()));
}

void answer_netlink(nlmsghdr header) {
    netlink_reply.assign(sizeof header, '\0');
    add_attribute(RDMA_NLDEV_ATTR_DEV_INDEX, boots);
    add_attribute(RDMA_NLDEV_ATTR_DEV_NAME, "ionic_null");
    add_attribute(RDMA_NLDEV_ATTR_DEV_NODE_TYPE, uint8_t{IBV_NODE_CA});
    add_attribute(RDMA_NLDEV_ATTR_NODE_GUID, uint64_t{1});
    add_attribute(RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t{1});
    add_attribute(RDMA_NLDEV_ATTR_CHARDEV, uint64_t{0});
    add_attribute(RDMA_NLDEV_ATTR_CHARDEV_ABI, kernel->host.abi);
    add_attribute(RDMA_NLDEV_ATTR_CHARDEV_NAME, "uverbs-null");
    add_attribute(RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, kernel->host.driver_id);
    header.nlmsg_len = netlink_reply.size();
    header.nlmsg_flags = 0;
    std::memcpy(netlink_reply.data(), &header, sizeof header);
}

// A command and its response, each read or written from front to back.
struct Call {
    std::span<const std::byte> in;
    std::span<std::byte> out;

    template <class T>
    T read() {
        T value;
        const size_t size = std::min(sizeof value, in.size());
        std::memset(&value, 0xff, sizeof value);
        std::memcpy(&value, in.data(), size);
        in = in.subspan(size);
        return value;
    }

    template <class T>
    void write(const T& value, size_t size = sizeof(T)) {
        size = std::min(size, out.size());
        std::memcpy(out.data(), &value, size);
        out = out.subspan(size);
    }
};

uint32_t new_object() {
    ++kernel->objects;
    return ++last_handle;
}

Ring described(const ionic_qdesc& ring, uint32_t id) {
    return {reinterpret_cast<std::byte*>(ring.addr), ring.mask, 1U << ring.stride_log2, id};
}

// Gives the mmap offset.
uint64_t place(Ring& ring, uint8_t wanted) {
    if (!(wanted & kernel->host.cmb_grants & IONIC_CMB_ENABLE)) return 0;
    ring.cmb = (wanted & kernel->host.cmb_grants) | kernel->host.cmb_mapping;
    const uint64_t offset = uint64_t{++last_handle} << 24;
    cmb_offers[offset] = &ring;
    return offset;
}

void get_context(Call& call) {
    int ends[2];
    if (pipe(ends)) std::abort();
    if (kernel->event_pipe >= 0) close(kernel->event_pipe);
    kernel->event_pipe = ends[1];
    ionic_ctx_resp device = kernel->host.device;
    device.phc_offset = kernel->host.has_clock ? clock_offset : 0;
    call.write(ib_uverbs_get_context_resp{uint32_t(ends[0]), 1});
    call.write(device, kernel->host.response_size);
}

template <class Command, class Response>
void create_cq(Call& call) {
    const uint32_t handle = new_object(), entries = call.read<Command>().cqe;
    const auto request = call.read<ionic_cq_req>();
    for (unsigned pipeline = 0; pipeline < IONIC_MAX_UDMAS; ++pipeline)
        if (request.udma_mask >> pipeline & 1)
            kernel->cqs[handle][pipeline] = described(request.cq[pipeline], 2 * handle + pipeline);
    call.write(ib_uverbs_create_cq_resp{handle, entries});
    call.out = call.out.subspan(sizeof(Response) - sizeof(ib_uverbs_create_cq_resp));
    call.write(ionic_cq_resp{{2 * handle, 2 * handle + 1}, request.udma_mask});
}

template <class Command, class Response>
int create_qp(Call& call) {
    const auto command = call.read<Command>();
    const auto request = call.read<ionic_qp_req>();
    auto &send_cq = kernel->cqs.at(command.send_cq_handle), &recv_cq = kernel->cqs.at(command.recv_cq_handle);
    const auto allowed = [&](unsigned pipeline) {
        return send_cq.contains(pipeline) && recv_cq.contains(pipeline) &&
               (!request.udma_mask || request.udma_mask >> pipeline & 1);
    };
    uint8_t pipeline = kernel->queue_pairs.size() % 2;
    if (!allowed(pipeline)) pipeline ^= 1;
    if (!allowed(pipeline) || !command.max_send_sge || (!command.max_recv_sge && !command.is_srq)) return EINVAL;

    const uint32_t id = new_object();
    QueuePair& qp = kernel->queue_pairs[id] = {.sq = described(request.sq, id),
                                               .rq = described(request.rq, id),
                                               .send_cq = &send_cq[pipeline],
                                               .recv_cq = &recv_cq[pipeline],
                                               .request = request};
    const uint64_t sq_offset = place(qp.sq, request.sq_cmb), rq_offset = place(qp.rq, request.rq_cmb);
    call.write(ib_uverbs_create_qp_resp{id, id, qp.sq.mask, qp.rq.mask, command.max_send_sge, command.max_recv_sge,
                                        command.max_inline_data});
    call.out = call.out.subspan(sizeof(Response) - sizeof(ib_uverbs_create_qp_resp));
    call.write(ionic_qp_resp{id, qp.sq.cmb, qp.rq.cmb, pipeline, {}, sq_offset, rq_offset});
    return 0;
}

void modify_qp(const ib_uverbs_ex_modify_qp& command) {
    QueuePair& qp = kernel->queue_pairs.at(command.base.qp_handle);
    if (command.base.attr_mask & IBV_QP_STATE) qp.state = static_cast<ibv_qp_state>(command.base.qp_state);
    if (command.base.attr_mask & IBV_QP_RATE_LIMIT) qp.rate_limit = command.rate_limit;
}

void create_srq(Call& call) {
    const auto command = call.read<ib_uverbs_create_srq>();
    const auto request = call.read<ionic_srq_req>();
    const uint32_t id = new_object();
    Ring& ring = kernel->srqs[id] = described(request.rq, id);
    const uint64_t offset = place(ring, request.rq_cmb);
    call.write(ib_uverbs_create_srq_resp{id, command.max_wr, command.max_sge});
    call.write(ionic_srq_resp{.qpid = id, .rq_cmb = ring.cmb, .rq_cmb_offset = offset});
}

int execute(uint32_t command, Call& call) {
    switch (command) {
    case IB_USER_VERBS_CMD_GET_CONTEXT:
        return get_context(call), 0;
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
        return call.write(ib_uverbs_query_device_resp{.max_qp_wr = IONIC_MAX_WRS, .phys_port_cnt = 1}), 0;
    case IB_USER_VERBS_CMD_QUERY_PORT:
        return call.write(ib_uverbs_query_port_resp{.link_layer = IBV_LINK_LAYER_ETHERNET}), 0;
    case IB_USER_VERBS_CMD_ALLOC_PD:
        return call.write(new_object()), 0;
    case IB_USER_VERBS_CMD_REG_MR:
        new_object();
        return call.write(ib_uverbs_reg_mr_resp{last_handle, last_handle << 8, last_handle << 8}), 0;
    case IB_USER_VERBS_CMD_REREG_MR:
        ++last_handle;
        return call.write(ib_uverbs_rereg_mr_resp{last_handle << 8, last_handle << 8}), 0;
    case IB_USER_VERBS_CMD_ALLOC_MW:
        new_object();
        return call.write(ib_uverbs_alloc_mw_resp{last_handle, last_handle << 8}), 0;
    case IB_USER_VERBS_CMD_CREATE_AH:
        call.write(new_object());
        return call.write(ionic_ah_resp{last_handle}), 0;
    case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL:
        return call.write(dup(uverbs_fd)), 0;
    case IB_USER_VERBS_CMD_CREATE_CQ:
        return create_cq<ib_uverbs_create_cq, ib_uverbs_create_cq_resp>(call), 0;
    case IB_USER_VERBS_CMD_CREATE_CQ | extended:
        return create_cq<ib_uverbs_ex_create_cq, ib_uverbs_ex_create_cq_resp>(call), 0;
    case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ:
        return ++kernel->events_raised, 0;
    case IB_USER_VERBS_CMD_CREATE_QP:
        return create_qp<ib_uverbs_create_qp, ib_uverbs_create_qp_resp>(call);
    case IB_USER_VERBS_CMD_CREATE_QP | extended:
        return create_qp<ib_uverbs_ex_create_qp, ib_uverbs_ex_create_qp_resp>(call);
    case IB_USER_VERBS_CMD_MODIFY_QP:
    case IB_USER_VERBS_CMD_MODIFY_QP | extended:
        return modify_qp(call.read<ib_uverbs_ex_modify_qp>()), 0;
    case IB_USER_VERBS_CMD_QUERY_QP: {
        const QueuePair& qp = kernel->queue_pairs.at(call.read<ib_uverbs_query_qp>().qp_handle);
        return call.write(ib_uverbs_query_qp_resp{.qp_state = uint8_t(qp.state)}), 0;
    }
    case IB_USER_VERBS_CMD_CREATE_SRQ:
        return create_srq(call), 0;
    case IB_USER_VERBS_CMD_MODIFY_SRQ:
    case IB_USER_VERBS_CMD_QUERY_SRQ:
        return 0;
    case IB_USER_VERBS_CMD_DEALLOC_MW:
    case IB_USER_VERBS_CMD_DEALLOC_PD:
    case IB_USER_VERBS_CMD_DEREG_MR:
    case IB_USER_VERBS_CMD_DESTROY_AH:
    case IB_USER_VERBS_CMD_DESTROY_CQ:
    case IB_USER_VERBS_CMD_DESTROY_QP:
    case IB_USER_VERBS_CMD_DESTROY_SRQ:
        return --kernel->objects, 0;
    default:
        return EOPNOTSUPP;
    }
}

int execute(std::span<const std::byte> message) {
    const std::lock_guard guard(mutex);
    Call call{message, {}};
    const auto header = call.read<ib_uverbs_cmd_hdr>();
    if (header.command & extended) {
        const auto more = call.read<ib_uverbs_ex_cmd_hdr>();
        call.out = {reinterpret_cast<std::byte*>(more.response), (header.out_words + more.provider_out_words) * 8UL};
    } else if (header.out_words) {
        call.out = {reinterpret_cast<std::byte*>(Call(call).read<uint64_t>()), header.out_words * 4UL};
    }
    // libibverbs does not clear these for itself. The provider must clear its own part.
    if (header.command != IB_USER_VERBS_CMD_GET_CONTEXT) std::ranges::fill(call.out, std::byte{0});
    ++kernel->commands;
    const int refusal = kernel->refuse ? kernel->refuse(header.command & ~extended) : 0;
    return refusal ? refusal : execute(header.command, call);
}

void* map_device(size_t size, uint64_t offset) {
    const std::lock_guard guard(mutex);
    const auto offer = cmb_offers.extract(offset);
    if (!offer && offset != doorbell_offset && offset != clock_offset) return errno = EINVAL, MAP_FAILED;
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (offer)
        offer.mapped()->base = static_cast<std::byte*>(memory);
    else if (offset == doorbell_offset)
        kernel->doorbells = static_cast<uint64_t*>(memory);
    else
        kernel->clock = new (memory) ionic_clock_page{.mult = 1 << 8, .shift = 8, .mask = UINT64_MAX};
    // Registers are not memory: threads may store to one at once, each under the lock of its own queue.
    if (!offer && offset == doorbell_offset && AnnotateBenignRaceSized)
        AnnotateBenignRaceSized(__FILE__, __LINE__, memory, size, "doorbell registers");
    device_mappings.insert(memory);
    ++kernel->mappings;
    return memory;
}

bool is_uverbs_node(std::string_view path) { return path.ends_with("/uverbs-null"); }

ionic_cqe send_cqe(uint32_t msn, uint32_t slot, uint32_t status, uint64_t ticks) {
    return {.send = {.msn = htobe32(msn), .index_time = htole64(field_prep(IONIC_CQE_TICKS, ticks) | slot)},
            .status_or_length = htobe32(status)};
}

}  // namespace

Kernel& boot(const Host& host) {
    ++boots;
    cmb_offers.clear();
    if (kernel && kernel->event_pipe >= 0) close(kernel->event_pipe);
    kernel.emplace().host = host;
    return *kernel;
}

void write_cqe(Ring& cq, ionic_cqe cqe, uint32_t qp_num, uint32_t type, bool error) {
    auto& slot = cq.at<ionic_cqe>(cq.count);
    std::memcpy(&slot, &cqe, offsetof(ionic_cqe, control));
    const uint32_t control = field_prep(IONIC_CQE_QID, qp_num) | field_prep(IONIC_CQE_TYPE, type) |
                             (error ? IONIC_CQE_ERROR : 0) | cq.color(cq.count++);
    std::atomic_ref(slot.control).store(htobe32(control), std::memory_order_release);
}

void complete_messages(const QueuePair& qp, uint32_t msn, uint32_t status, uint64_t ticks) {
    write_cqe(*qp.send_cq, send_cqe(msn & 0xffffff, 0, status, ticks), qp.sq.id, IONIC_CQE_MSN, status);
}

void complete_slot(const QueuePair& qp, uint32_t slot, uint32_t status, uint64_t ticks) {
    write_cqe(*qp.send_cq, send_cqe(0, slot, status, ticks), qp.sq.id, IONIC_CQE_NPG, status);
}

void complete_receive(const QueuePair& qp, uint32_t index, uint32_t status, uint32_t length, ionic_cqe_recv details) {
    details.index_time |= htole64(index);
    const ionic_cqe cqe{.recv = details, .status_or_length = htobe32(status ? status : length)};
    write_cqe(*qp.recv_cq, cqe, qp.sq.id, IONIC_CQE_RECV, status);
}

#ifdef __x86_64__
Trace trace(const std::function<void()>& work) {
    constexpr greg_t trap_flag = 0x100;
    static Trace traced;
    static volatile sig_atomic_t tracing;
    struct sigaction step{};
    step.sa_flags = SA_SIGINFO;
    step.sa_sigaction = [](int, siginfo_t*, void* context) {
        greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
        registers[REG_EFL] = (registers[REG_EFL] & ~trap_flag) | (tracing ? trap_flag : 0);
        for (const uint64_t qtype : {sq_qtype, rq_qtype, cq_qtype}) {
            if (const uint64_t word = kernel->doorbells[qtype]) traced.doorbells.push_back(qtype << 56 | word);
            kernel->doorbells[qtype] = 0;
        }
        const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
        const uint8_t* opcode = code + (*code >> 4 == 4);  // past a REX prefix
        ++traced.instructions;
        traced.fences += code[0] == 0x0f && code[1] == 0xae && code[2] >= 0xf0;
        traced.atomics += code[0] == 0xf0 || ((opcode[0] | 1) == 0x87 && opcode[1] < 0xc0);
    };
    sigaction(SIGTRAP, &step, nullptr);
    traced = {};
    traced.doorbells.reserve(1 << 16);  // the handler must not allocate
    for (const uint8_t qtype : {sq_qtype, rq_qtype, cq_qtype}) kernel->doorbells[qtype] = 0;
    tracing = 1;
    raise(SIGTRAP);
    work();
    tracing = 0;
    return traced;
}
#endif

}  // namespace null_kernel

using namespace null_kernel;

extern "C" {

int socket(int family, int type, int protocol) noexcept {
    const bool rdma = family == AF_NETLINK && protocol == NETLINK_RDMA;
    const int fd = syscall(SYS_socket, family, type, rdma ? NETLINK_ROUTE : protocol);
    return rdma ? netlink_fd = fd : fd;
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
    if (fd != netlink_fd) return syscall(SYS_sendmsg, fd, message, flags);
    answer_netlink(*static_cast<nlmsghdr*>(message->msg_iov->iov_base));
    return message->msg_iov->iov_len;
}

ssize_t recvmsg(int fd, msghdr* message, int flags) {
    if (fd != netlink_fd) return syscall(SYS_recvmsg, fd, message, flags);
    netlink_reply.copy(static_cast<char*>(message->msg_iov->iov_base), message->msg_iov->iov_len);
    *static_cast<sockaddr_nl*>(message->msg_name) = {AF_NETLINK};
    message->msg_namelen = sizeof(sockaddr_nl);
    message->msg_flags = message->msg_controllen = 0;
    return netlink_reply.size();
}

// The uverbs node is /dev/null: its ENOTTY makes libibverbs send every command through write().
int open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = va_arg(rest, int);
    va_end(rest);
    if (is_uverbs_node(path)) return uverbs_fd = syscall(SYS_openat, AT_FDCWD, "/dev/null", flags);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
int open64(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = va_arg(rest, int);
    va_end(rest);
    return open(path, flags, mode);
}

int close(int fd) {
    if (fd == uverbs_fd) uverbs_fd = -1;
    return syscall(SYS_close, fd);
}

int stat(const char* path, struct stat* result) noexcept {
    const bool ours = is_uverbs_node(path) || (std::string_view(path).ends_with("/ionic_null") && kernel->registered);
    return syscall(SYS_newfstatat, AT_FDCWD, ours ? "/dev/null" : path, result, 0);
}
int stat64(const char* path, struct stat64* result) noexcept {
    return stat(path, reinterpret_cast<struct stat*>(result));
}

ssize_t write(int fd, const void* data, size_t size) {
    if (fd != uverbs_fd) return syscall(SYS_write, fd, data, size);
    const int error = execute({static_cast<const std::byte*>(data), size});
    return error ? (errno = error, -1) : ssize_t(size);
}

void* mmap(void* address, size_t size, int protection, int flags, int fd, off_t offset) noexcept {
    if (fd >= 0 && fd == uverbs_fd) return map_device(size, offset);
    return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}
void* mmap64(void*, size_t, int, int, int, off64_t) noexcept __attribute__((alias("mmap")));

int munmap(void* address, size_t size) noexcept {
    const std::lock_guard guard(mutex);
    if (device_mappings.erase(address)) --kernel->mappings;
    return syscall(SYS_munmap, address, size);
}

}  // extern "C"
