// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An open device on the null kernel, with short ways to make queues, post and poll.
#pragma once

#include <endian.h>
#include <gtest/gtest.h>
#include <infiniband/ionic_dv.h>

#include <algorithm>
#include <cstring>
#include <ostream>
#include <span>

#include "null_kernel.hpp"

namespace rig {

using namespace null_kernel;

// A completion, as far as most tests care.
struct Done {
    uint64_t id;
    ibv_wc_status status = IBV_WC_SUCCESS;

    bool operator==(const Done&) const = default;
    friend std::ostream& operator<<(std::ostream& out, const Done& done) {
        return out << done.id << ": " << ibv_wc_status_str(done.status);
    }
};
using Dones = std::vector<Done>;

inline Done flushed(uint64_t id) { return {id, IBV_WC_WR_FLUSH_ERR}; }

inline constexpr uint32_t lkey = 0x1234, rkey = 0x5678;
inline constexpr uint64_t local_address = 0x1122'3344'5566, remote_address = 0x7788'99aa'bbcc;
inline constexpr unsigned signaled = IBV_SEND_SIGNALED;

struct Qp {
    ibv_qp* verbs;
    ibv_qp_ex* ex;
    QueuePair& device;
    ibv_qp_cap cap;

    void move_to(ibv_qp_state state) const;
    void connect() const;
    [[nodiscard]] int post(ibv_send_wr wr) const;
    [[nodiscard]] int try_send(uint64_t id, unsigned flags = signaled, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) const;
    void send(uint64_t id, unsigned flags = signaled, ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE) const;
    // To its SRQ, if it has one.
    [[nodiscard]] int try_receive(uint64_t id) const;
    void receive(uint64_t id) const;
    // Adds a signalled write to the open batch.
    void add_write(uint64_t id) const;
};

struct QpOptions {
    ibv_qp_type type = IBV_QPT_RC;
    ibv_qp_cap cap{16, 16, 1, 1, 0};
    ibv_cq *send_cq = nullptr, *recv_cq = nullptr;  // the rig's, by default
    ibv_srq* srq = nullptr;
    ibv_pd* pd = nullptr;
    bool signal_all = false;
};

// Queues are in host memory unless a test says otherwise. Its end checks that nothing is left in the kernel.
class Rig {
public:
    explicit Rig(const Host& host = {});
    ~Rig();
    Rig(const Rig&) = delete;
    Rig& operator=(const Rig&) = delete;

    // Destroys the object with the rig.
    template <class Object>
    Object* own(Object* object, int (*destroy)(Object*)) {
        if (object) cleanups_.emplace_back(object, [=] { return destroy(object); });
        return object;
    }
    void destroy(void* object);
    void destroy_all();

    ibv_cq_ex* make_cq(ibv_cq_init_attr_ex attr);
    ibv_qp* try_qp(QpOptions& options);
    Qp make_qp(QpOptions options = {});  // in RTS
    ibv_srq* make_srq(uint32_t requests);
    ibv_ah* make_ah();

    std::vector<ibv_wc> poll_whole(int at_a_time = 16, ibv_cq* from = nullptr);
    Dones poll(int at_a_time = 16, ibv_cq* from = nullptr);

    Kernel& kernel;
    ibv_context* context;
    ibv_pd* pd;
    ibv_comp_channel* channel;
    ibv_cq* cq;

private:
    std::vector<std::pair<void*, std::function<int()>>> cleanups_;
};

// Null if no provider takes the device, or it does not open.
ibv_context* open_device();

// As lower-case hex, in groups of 8 bytes.
std::string hex(const void* bytes, size_t size);

}  // namespace rig
