// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rig.hpp"

#include <algorithm>
#include <stdexcept>

namespace rig {
namespace {

template <class Object>
Object* must(Object* object) {
    if (!object) throw std::system_error(errno, std::generic_category(), "creating an object");
    return object;
}

}  // namespace

void Qp::move_to(ibv_qp_state state) const {
    ibv_qp_attr attr{.qp_state = state};
    EXPECT_EQ(ibv_modify_qp(verbs, &attr, IBV_QP_STATE), 0);
}

void Qp::connect() const {
    for (const auto state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) move_to(state);
}

int Qp::post(ibv_send_wr wr) const {
    ibv_send_wr* bad = nullptr;
    const int error = ibv_post_send(verbs, &wr, &bad);
    EXPECT_EQ(bad != nullptr, error != 0);
    return error;
}

int Qp::try_send(uint64_t id, unsigned flags, ibv_wr_opcode opcode) const {
    ibv_sge sge{local_address, 8, lkey};
    return post({id, nullptr, &sge, 1, opcode, flags});
}

void Qp::send(uint64_t id, unsigned flags, ibv_wr_opcode opcode) const { EXPECT_EQ(try_send(id, flags, opcode), 0); }

int Qp::try_receive(uint64_t id) const {
    ibv_sge sge{local_address, 8, lkey};
    ibv_recv_wr wr{id, nullptr, &sge, 1}, *bad;
    return verbs->srq ? ibv_post_srq_recv(verbs->srq, &wr, &bad) : ibv_post_recv(verbs, &wr, &bad);
}

void Qp::receive(uint64_t id) const { EXPECT_EQ(try_receive(id), 0); }

void Qp::add_write(uint64_t id) const {
    ex->wr_id = id;
    ex->wr_flags = signaled;
    ibv_wr_rdma_write(ex, rkey, remote_address);
    ibv_wr_set_sge(ex, lkey, local_address, 8);
}

ibv_context* open_device() {
    ibv_device** devices = must(ibv_get_device_list(nullptr));
    ibv_context* context = devices[0] ? ibv_open_device(devices[0]) : nullptr;
    ibv_free_device_list(devices);
    return context;
}

Rig::Rig(const Host& host)
    : kernel(boot(host)), context(must(open_device())), pd(must(ibv_alloc_pd(context))), channel(), cq() {
    own(context, ibv_close_device);
    own(pd, ibv_dealloc_pd);
    ionic_dv_pd_set_sqcmb(pd, false, false, false);
    ionic_dv_pd_set_rqcmb(pd, false, false, false);
    channel = must(own(ibv_create_comp_channel(context), ibv_destroy_comp_channel));
    cq = must(own(ibv_create_cq(context, 256, nullptr, channel, 0), ibv_destroy_cq));
}

Rig::~Rig() {
    kernel.refuse = nullptr;
    destroy_all();
    EXPECT_EQ(kernel.objects, 0);
    EXPECT_EQ(kernel.mappings, 0);
}

void Rig::destroy_all() {
    while (!cleanups_.empty()) destroy(cleanups_.back().first);
}

void Rig::destroy(void* object) {
    const auto entry =
        std::find_if(cleanups_.rbegin(), cleanups_.rend(), [&](auto& each) { return each.first == object; });
    EXPECT_EQ(entry->second(), 0);
    cleanups_.erase(entry.base() - 1);
}

ibv_cq_ex* Rig::make_cq(ibv_cq_init_attr_ex attr) {
    ibv_cq_ex* made = ibv_create_cq_ex(context, &attr);
    own(ibv_cq_ex_to_cq(made), ibv_destroy_cq);
    return made;
}

ibv_qp* Rig::try_qp(QpOptions& options) {
    ibv_cq* send_cq = options.send_cq ? options.send_cq : cq;
    ibv_qp_init_attr_ex attr{.send_cq = send_cq,
                             .recv_cq = options.recv_cq ? options.recv_cq : send_cq,
                             .srq = options.srq,
                             .cap = options.cap,
                             .qp_type = options.type,
                             .sq_sig_all = options.signal_all,
                             .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                             .pd = options.pd ? options.pd : pd,
                             .send_ops_flags = IBV_QP_EX_WITH_SEND};
    ibv_qp* qp = own(ibv_create_qp_ex(context, &attr), ibv_destroy_qp);
    options.cap = attr.cap;
    return qp;
}

Qp Rig::make_qp(QpOptions options) {
    ibv_qp* verbs = must(try_qp(options));
    const Qp qp{verbs, ibv_qp_to_qp_ex(verbs), kernel.queue_pairs.at(verbs->qp_num), options.cap};
    qp.connect();
    return qp;
}

ibv_srq* Rig::make_srq(uint32_t requests) {
    ibv_srq_init_attr attr{.attr = {requests, 1}};
    return must(own(ibv_create_srq(pd, &attr), ibv_destroy_srq));
}

ibv_ah* Rig::make_ah() {
    ibv_ah_attr attr{.is_global = 1, .port_num = 1};
    return must(own(ibv_create_ah(pd, &attr), ibv_destroy_ah));
}

std::vector<ibv_wc> Rig::poll_whole(int at_a_time, ibv_cq* from) {
    std::vector<ibv_wc> all, some(at_a_time);
    for (int count; (count = ibv_poll_cq(from ? from : cq, at_a_time, some.data())) != 0;) {
        if (count < 0) throw std::runtime_error("polling failed");
        all.insert(all.end(), some.begin(), some.begin() + count);
    }
    return all;
}

Dones Rig::poll(int at_a_time, ibv_cq* from) {
    Dones dones;
    for (const ibv_wc& wc : poll_whole(at_a_time, from)) dones.push_back({wc.wr_id, wc.status});
    return dones;
}

std::string hex(const void* bytes, size_t size) {
    std::string text;
    for (size_t i = 0; i < size; ++i) {
        const uint8_t byte = static_cast<const uint8_t*>(bytes)[i];
        if (i && i % 8 == 0) text += ' ';
        text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
    return text;
}

}  // namespace rig
