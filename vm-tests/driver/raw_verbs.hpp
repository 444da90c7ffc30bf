// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Speaks the kernel's uverbs ABI directly, since a provider would hide or refuse what these tests send.
#pragma once

// C++ lets no struct with a flexible array be a member, so those arrays become unused member functions.
#define driver_data (*driver_data())
#include <rdma/ib_user_verbs.h>
#undef driver_data

#include <infiniband/verbs.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ionic-abi.h"

namespace raw {

inline constexpr size_t page = 4096;

template <class T>
std::span<std::byte> bytes_of(T& value) {
    return std::as_writable_bytes(std::span(&value, 1));
}

// The first line of a file in ionic_0's sysfs folder.
std::string attribute(const std::string& name);

class Mapping {
public:
    explicit Mapping(size_t size, int protection = PROT_READ | PROT_WRITE, int fd = -1, uint64_t offset = 0);
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    [[nodiscard]] uint64_t address() const { return reinterpret_cast<uint64_t>(data); }

    uint8_t* data;
    size_t size;
    int error;
};

// A command's outcome: an errno, or the core's response and the driver's.
template <class Core, class Driver = std::byte>
struct Reply {
    int error = 0;
    Core core{};
    Driver driver{};
};

using Cq = Reply<ib_uverbs_create_cq_resp, ionic_cq_resp>;
using Qp = Reply<ib_uverbs_create_qp_resp, ionic_qp_resp>;
using Srq = Reply<ib_uverbs_create_srq_resp, ionic_srq_resp>;
using Ah = Reply<ib_uverbs_create_ah_resp, ionic_ah_resp>;
using Region = Reply<ib_uverbs_reg_mr_resp>;

// Requests start out valid, and a test spoils the part that it is about.
template <class Core, class Driver>
struct Request {
    Core core{};
    Driver driver{};
};

using CqRequest = Request<ib_uverbs_create_cq, ionic_cq_req>;
using QpRequest = Request<ib_uverbs_create_qp, ionic_qp_req>;
using SrqRequest = Request<ib_uverbs_create_srq, ionic_srq_req>;

// ionic_0's device file. Closing it destroys every object.
class File {
public:
    File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    // Both buffers hold the core's part and then the driver's. Returns an errno.
    [[nodiscard]] int send(uint32_t command, std::vector<std::byte> request, std::span<std::byte> response = {}) const;

    template <class Core, class... More>
    static std::vector<std::byte> join(const Core& core, const More&... more) {
        std::vector<std::byte> bytes;
        const auto append = [&](auto part) { bytes.insert(bytes.end(), part.begin(), part.end()); };
        append(std::as_bytes(std::span(&core, 1)));
        (append(std::as_bytes(std::span(&more, 1))), ...);
        return bytes;
    }

    template <class Result, class... Parts>
    [[nodiscard]] Result call(uint32_t command, const Parts&... parts) const {
        Result result;
        constexpr size_t driver_size = sizeof result.driver / 4 * 4;
        std::array<std::byte, sizeof result.core + driver_size> response{};
        result.error = send(command, join(parts...), response);
        std::copy_n(response.begin(), sizeof result.core, bytes_of(result.core).begin());
        std::copy_n(response.begin() + sizeof result.core, driver_size, bytes_of(result.driver).begin());
        return result;
    }

    // An extended command, which has no response.
    [[nodiscard]] int send_extended(uint32_t command, const std::vector<std::byte>& core,
                                    const std::vector<std::byte>& driver = {}) const;

    int fd;
};

// A context with one protection domain.
class Context : public File {
public:
    Context();
    ~Context();

    ionic_qdesc ring(uint8_t depth_log2, uint8_t stride_log2);
    [[nodiscard]] uint8_t all_pipelines() const { return (1 << info.udma_count) - 1; }
    [[nodiscard]] ib_uverbs_query_device_resp limits() const;
    // The type of the next asynchronous event, if one comes within a few seconds.
    [[nodiscard]] std::optional<uint32_t> next_event() const;

    CqRequest cq_request(uint8_t depth_log2 = 7);
    QpRequest qp_request(const Cq& cq, uint8_t type = IBV_QPT_RC, uint8_t depth_log2 = 6);
    SrqRequest srq_request(uint8_t depth_log2 = 6);
    [[nodiscard]] ib_uverbs_reg_mr region_request(const Mapping& memory, size_t offset = 0, size_t length = 0) const;
    [[nodiscard]] ib_uverbs_create_ah ah_request() const;

    Cq create(const CqRequest& request) const;
    Qp create(const QpRequest& request) const;
    Srq create(const SrqRequest& request) const;
    Region create(const ib_uverbs_reg_mr& request) const;
    Ah create(const ib_uverbs_create_ah& request) const;
    Region reg(const Mapping& memory, size_t offset = 0, size_t length = 0) const;
    Reply<ib_uverbs_alloc_pd_resp> alloc_pd() const;
    Reply<ib_uverbs_alloc_mw_resp> alloc_mw() const;
    Ah create_ah() const { return create(ah_request()); }

    int destroy(const Cq& cq) const;
    int destroy(const Qp& qp) const;
    int destroy(const Region& region) const;

    // Attributes that lead the QP back to itself. A test sets the state and the mask.
    [[nodiscard]] ib_uverbs_modify_qp loopback(const Qp& qp) const;
    [[nodiscard]] int modify(ib_uverbs_modify_qp attributes, ibv_qp_state state, uint32_t mask = 0,
                             uint32_t rate_limit = 0) const;
    // Takes an RC QP from RESET to RTS, and returns the first errno.
    [[nodiscard]] int connect(const ib_uverbs_modify_qp& attributes) const;
    [[nodiscard]] Reply<ib_uverbs_query_qp_resp> query(const Qp& qp) const;

    ionic_ctx_resp info{};
    uint32_t pd = 0;

private:
    int events_ = -1;
    std::array<uint8_t, 16> gid_{};
    std::deque<Mapping> rings_;
};

}  // namespace raw
