// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rig.hpp"

#include "pci/identity.hpp"

namespace ionic::model {

// The model runs on little-endian hosts only, so these tests swap only the big-endian fields.
Driver::Driver(Nic& nic) : nic(nic) {
    EXPECT_TRUE(nic.chip().host.map(0, memory_.size(), pages_, true));
    nic.write_config(PCI_COMMAND, bytes_of(uint16_t{PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER}));
    ionic_cmd filter{.filter = {.opcode = IONIC_CMD_RX_FILTER_ADD, .kind = IONIC_FILTER_MAC}};
    store(filter.filter.mac, 0, nic.lif().mac());
    const auto queue = [](uint8_t opcode, uint32_t id, uint8_t stride_log2, uint64_t address) {
        return ionic_cmd{
            .rdma_queue = {
                .opcode = opcode, .id = id, .depth_log2 = 6, .stride_log2 = stride_log2, .ring_addr = address}};
    };
    for (const ionic_cmd& step :
         {ionic_cmd{.lif = {.opcode = IONIC_CMD_LIF_INIT, .info_addr = info}}, filter,
          queue(IONIC_CMD_RDMA_CREATE_EQ, 0, IONIC_EQE_LOG2, events),
          queue(IONIC_CMD_RDMA_CREATE_EQ, 1, IONIC_EQE_LOG2, events),
          queue(IONIC_CMD_RDMA_CREATE_CQ, 0, IONIC_CQE_LOG2, admin_cqes),
          queue(IONIC_CMD_RDMA_CREATE_ADMINQ, first_admin_queue, IONIC_ADMIN_STRIDE_LOG2, admin)})
        EXPECT_EQ(devcmd(step), 0);
    EXPECT_EQ(command(IONIC_ADMIN_CREATE_CQ, ionic_admin_create_cq{.depth_log2 = depth_log2 + 1,
                                                                   .stride_log2 = IONIC_CQE_LOG2,
                                                                   .id = cq,
                                                                   .map = {.count = 1, .addr = cqes},
                                                                   .dbid = page}),
              0U);
    const uint16_t access =
        IONIC_MR_LOCAL_WRITE | IONIC_MR_REMOTE_WRITE | IONIC_MR_REMOTE_READ | IONIC_MR_REMOTE_ATOMIC;
    EXPECT_EQ(
        command(IONIC_ADMIN_CREATE_MR,
                ionic_admin_create_mr{
                    .iova = data, .length = data_size, .key = key, .map = {.count = 1, .addr = data}, .flags = access}),
        0U);
}

uint8_t Driver::devcmd(const ionic_cmd& command) {
    uint8_t status = 0;
    nic.write(IONIC_BAR_REGS, IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, cmd), bytes_of(command));
    nic.write(IONIC_BAR_REGS, IONIC_REGS_DEVCMD, bytes_of(uint32_t{1}));
    nic.read(IONIC_BAR_REGS, IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, comp), writable_bytes_of(status));
    return status;
}

uint32_t Driver::run_admin(uint8_t opcode, Bytes payload) {
    std::vector<uint8_t> bytes(sizeof(ionic_admin_header) + payload.size());
    store(bytes, 0, ionic_admin_header{.opcode = opcode, .length = uint16_t(payload.size())});
    std::ranges::copy_backward(payload, bytes.end());
    for (size_t i = 0; i < bytes.size(); ++i) memory_[admin + (admin_slots_ * 64 + i) % page_size] = bytes[i];
    admin_slots_ += (bytes.size() + 63) / 64;
    ring_admin(first_admin_queue, admin_slots_ % 64);
    const auto answer = load<ionic_cqe>(memory_, admin_cqes + admin_commands_++ % 64 * sizeof(ionic_cqe));
    ring(QueueType::cq, 0, admin_commands_ % 64, 0);
    EXPECT_EQ(answer.admin.opcode, opcode);
    return status_of(answer);
}

ionic_admin_create_qp Driver::usual_qp() {
    const auto queue = [](uint64_t address) {
        return ionic_admin_work_queue{
            .cq = cq, .depth_log2 = depth_log2, .stride_log2 = 6, .map = {.count = 1, .addr = address}};
    };
    return {.sq = queue(sq), .rq = queue(rq), .id = qp, .dbid = page, .type = IONIC_QP_RC};
}

void Driver::connect(const Driver& peer, uint32_t psn, uint8_t retries) {
    constexpr std::array<uint8_t, 30> after_macs{8, 0,   0x45, 0, 0, 0,   0, 0, 0x40, 0,    64, 17,   0,
                                                 0, 192, 0,    2, 1, 192, 0, 2, 2,    0xc0, 0,  0x12, 0xb7};
    store(memory_, scratch, std::array{peer.nic.lif().mac(), nic.lif().mac()});
    store(memory_, scratch + vlan_tag_offset, after_macs);
    for (const uint8_t state : {IONIC_QP_INIT, IONIC_QP_RTR, IONIC_QP_RTS})
        EXPECT_EQ(command(IONIC_ADMIN_MODIFY_QP,
                          ionic_admin_modify_qp{
                              .mask = htobe32(((IBV_QP_DEST_QPN << 1) - 1) & ~IBV_QP_CAP),
                              .flags = htobe16(IONIC_QP_REMOTE_WRITE | IONIC_QP_REMOTE_READ | IONIC_QP_REMOTE_ATOMIC),
                              .rq_psn = psn,
                              .sq_psn = psn,
                              .qkey_or_dest_qpn = qp,
                              .mtu_log2 = 10,
                              .retry = retries,
                              .rnr_timer = 14,
                              .ack_timeout = 10,
                              .responder_depth = 3,
                              .initiator_depth = 3,
                              .path = field_prep(IONIC_PATH_HEADER_SIZE, vlan_tag_offset + after_macs.size()),
                              .state = state,
                              .header_addr = scratch,
                              .id = qp}),
                  0U);
}

void Driver::ring(QueueType type, uint32_t queue, uint32_t index, uint32_t from_page, uint32_t ring) {
    const uint64_t word = field_prep(IONIC_DOORBELL_QID, queue) | field_prep(IONIC_DOORBELL_RING, ring) | index;
    nic.write(IONIC_BAR_DOORBELLS, (hardware_lif * doorbell_pages + from_page) * page_size + 8 * size_t(type),
              bytes_of(word));
}

void Driver::ring_admin(uint32_t queue, uint32_t index) {
    ring(QueueType::rdma_admin, queue, index, 0);
    Scheduler& scheduler = nic.chip().scheduler;
    scheduler.run(scheduler.now());
}

ionic_wqe Driver::request(ionic_v2_opcode opcode, uint64_t local, uint32_t length, uint64_t remote) const {
    const uint16_t flags = IONIC_WQE_SIGNALED | (sends_ & slots ? 0 : IONIC_WQE_COLOR);
    auto wqe = load<ionic_wqe>({});
    wqe.header = {.index = sends_ % slots, .opcode = uint8_t(opcode), .count = 1, .flags = htobe16(flags)};
    if (opcode == IONIC_V2_FETCH_ADD)
        wqe.atomic = {htobe64(remote), htobe32(key), htobe64(1), 0, htobe32(key), {htobe64(local)}};
    else
        wqe.rdma = {htobe64(remote),
                    htobe32(key),
                    htobe32(length),
                    {.sges = {{htobe64(local), htobe32(length), htobe32(key)}}}};
    return wqe;
}

void Driver::post(const ionic_wqe& wqe) {
    store(memory_, sq + sends_++ % slots * sizeof wqe, wqe);
    ring(QueueType::sq, qp, sends_ % slots);
}

void Driver::post_receive(uint64_t local, uint32_t length) {
    ionic_wqe wqe = request(IONIC_V2_SEND, local, length);
    wqe.header = {.index = receives_ % slots, .count = 1, .operand = htobe32(length)};
    store(memory_, rq + receives_++ % slots * sizeof wqe, wqe);
    ring(QueueType::rq, qp, receives_ % slots);
}

std::vector<ionic_cqe> Driver::poll() {
    std::vector<ionic_cqe> found;
    for (;; ++polled_) {
        const auto cqe = load<ionic_cqe>(memory_, cqes + polled_ % (2 * slots) * sizeof(ionic_cqe));
        if (bool(be32toh(cqe.control) & IONIC_CQE_COLOR) == bool(polled_ & 2 * slots)) break;
        found.push_back(cqe);
    }
    ring(QueueType::cq, cq, polled_ % (2 * slots));
    return found;
}

Rig::Rig(const Options& chosen) : Simulation(chosen, 0, 2), near(nics[0]), far(nics[1]) {}

void Rig::connect(uint32_t psn, uint8_t retries) {
    for (Driver* driver : {&near, &far}) EXPECT_EQ(driver->command(IONIC_ADMIN_CREATE_QP, Driver::usual_qp()), 0U);
    near.connect(far, psn, retries);
    far.connect(near, psn, retries);
}

void Rig::settle(Time limit) {
    const Time end = scheduler.now() + limit;
    for (auto next = scheduler.next(); next && *next <= end; next = scheduler.next()) scheduler.run(*next);
}

std::string Rig::seen() {
    std::string names;
    for (const auto& entry : violations.first_entries()) names += (names.empty() ? "" : " ") + entry.name;
    violations.clear();
    return names;
}

}  // namespace ionic::model
