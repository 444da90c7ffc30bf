// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the verbs tests share: two sides of a connection, and questions to the model.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <vector>

#include "../shell.hpp"
#include "verbs.hpp"

namespace tests {

using namespace std::chrono_literals;
using verbs::own;
using verbs::Owner;

// How long to wait for something that must not happen.
inline constexpr auto quiet_time = 100ms;

enum class Place { host, cmb, express };
std::ostream& operator<<(std::ostream& out, Place place);

namespace model {

// A queue in the CMB counts as express if all its WQEs came through an express window.
struct Qp {
    unsigned pipeline;
    Place sq, rq;
    uint32_t rate_limit;
};

Qp qp(ibv_qp* qp);
uint64_t counter(unsigned nic, const std::string& name);
uint64_t page_table_entries(unsigned nic);
// How many objects of each kind each NIC holds.
std::string objects();
// Returns the answer, in JSON.
std::string command(const std::string& words);

}  // namespace model

bool on_our_driver();

// Bytes that differ with the seed and the position.
void scribble(std::span<uint8_t> bytes, unsigned seed);
bool all_zero(std::span<const uint8_t> bytes);

// Memory exported by udmabuf, and mapped for the test to look at.
struct DmaBuf : verbs::Pages {
    explicit DmaBuf(size_t size);
    ~DmaBuf() { close(fd); }

    int fd;

private:
    DmaBuf(size_t size, int file);
};

// The errno of a call that returns null on failure, or 0.
template <class T>
int error_of(T* object) {
    const int error = errno;
    return Owner<T>(object) ? 0 : error;
}

struct Shape {
    unsigned nic = 0;
    ibv_qp_type type = IBV_QPT_RC;
    Place sq = Place::host, rq = Place::host;
    ibv_qp_cap cap{64, 64, 4, 4, 64};
    size_t memory = 1 << 16;
    uint64_t send_ops = 0;
    uint64_t wc_flags = IBV_WC_STANDARD_FLAGS;
    bool thread_domain = false;
};

// One QP with all that it needs, in a context of its own.
struct Side {
    explicit Side(const Shape& shape = {});

    [[nodiscard]] ibv_qp_init_attr_ex qp_attributes() const;
    [[nodiscard]] Owner<ibv_qp> make_qp(ibv_qp_init_attr_ex attributes) const;
    void place(Place sq, Place rq, bool require) const;
    void move_to(ibv_qp_state state) const;
    [[nodiscard]] ibv_qp_state state() const;

    [[nodiscard]] ibv_wc completion() const { return verbs::next_completion(cq.get()); }
    ibv_wc success() const { return verbs::next_success(cq.get()); }
    [[nodiscard]] bool stays_quiet() const { return !verbs::poll(cq.get(), quiet_time); }
    void receive(size_t offset, size_t length, uint64_t id = 0) const;
    // These wait for one event, and acknowledge it.
    [[nodiscard]] bool notified(std::chrono::milliseconds patience = 10s) const;
    [[nodiscard]] std::optional<ibv_event_type> event(std::chrono::milliseconds patience = 10s) const;

    Shape shape;
    Owner<ibv_context> context;
    Owner<ibv_pd> base_pd;
    Owner<ibv_td> td;
    Owner<ibv_pd> parent;
    ibv_pd* pd;
    verbs::Region memory;
    Owner<ibv_comp_channel> channel;
    ibv_cq_ex* cq_ex;
    Owner<ibv_cq> cq;
    Owner<ibv_qp> qp;
};

// A request from one side's memory to the same offset in the other's. It is signalled.
struct Request : ibv_send_wr {
    Request(ibv_wr_opcode operation, const Side& near, const Side& far, size_t offset, size_t length, uint64_t id = 0);
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;

    void post() const { verbs::post_send(qp, *this); }

    ibv_qp* qp;
    ibv_sge sge;
};

// A side on each NIC, connected unless they are UD.
struct Pair {
    explicit Pair(Shape shape = {}, const verbs::Tuning& tuning = {});
    void connect(const verbs::Tuning& tuning = {}) const;
    [[nodiscard]] Request request(ibv_wr_opcode operation, size_t offset, size_t length, uint64_t id = 0) const {
        return {operation, near, far, offset, length, id};
    }
    // Posts the request, and returns its status.
    [[nodiscard]] ibv_wc_status run(const Request& request) const;
    // Sends fresh bytes across and checks them.
    void expect_traffic(size_t length = 100) const;

    Side near, far;
};

inline constexpr uint32_t qkey = 0x1234;

}  // namespace tests
