// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that both posting interfaces write the bytes and ring the doorbells that the device expects, in every
// placement and on both firmware versions, and that what they refuse leaves no trace.
#include <numeric>

#include "cmb.hpp"
#include "rig.hpp"

namespace rig {
namespace {

const std::string zero = "0000000000000000", one_sge = "0000112233445566 0000000800001234";
const std::string remote = "0000778899aabbcc 00005678";

// All of a 64-byte WQE but its index.
std::string text_of(const Ring& ring, uint32_t position) { return hex(&ring.at(position).header.opcode, 56); }

uint16_t flags_of(const Qp& qp, uint32_t position) { return be16toh(qp.device.sq.at(position).header.flags); }

uint64_t doorbell(const Ring& ring, uint32_t index) { return uint64_t{ring.id} << 24 | index; }

// Posts the same request through ibv_wr_*().
int post_as_batch(const Qp& qp, const ibv_send_wr& wr) {
    const auto& [address, compare_add, swap, key] = wr.wr.atomic;
    ibv_qp_ex* ex = qp.ex;
    ibv_wr_start(ex);
    ex->wr_id = wr.wr_id;
    ex->wr_flags = wr.send_flags;
    if (wr.opcode == IBV_WR_RDMA_WRITE) ibv_wr_rdma_write(ex, wr.wr.rdma.rkey, address);
    if (wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) ibv_wr_rdma_write_imm(ex, wr.wr.rdma.rkey, address, wr.imm_data);
    if (wr.opcode == IBV_WR_RDMA_READ) ibv_wr_rdma_read(ex, wr.wr.rdma.rkey, address);
    if (wr.opcode == IBV_WR_SEND) ibv_wr_send(ex);
    if (wr.opcode == IBV_WR_SEND_WITH_IMM) ibv_wr_send_imm(ex, wr.imm_data);
    if (wr.opcode == IBV_WR_SEND_WITH_INV) ibv_wr_send_inv(ex, wr.invalidate_rkey);
    if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP) ibv_wr_atomic_cmp_swp(ex, key, address, compare_add, swap);
    if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) ibv_wr_atomic_fetch_add(ex, key, address, compare_add);
    if (wr.opcode == IBV_WR_LOCAL_INV) ibv_wr_local_inv(ex, wr.invalidate_rkey);
    if (wr.opcode == IBV_WR_BIND_MW) ibv_wr_bind_mw(ex, wr.bind_mw.mw, wr.bind_mw.rkey, &wr.bind_mw.bind_info);
    if (qp.verbs->qp_type == IBV_QPT_UD) ibv_wr_set_ud_addr(ex, wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey);
    if (wr.opcode != IBV_WR_LOCAL_INV && wr.opcode != IBV_WR_BIND_MW) ibv_wr_set_sge_list(ex, wr.num_sge, wr.sg_list);
    return ibv_wr_complete(ex);
}

// Posts through each interface, into slots full of stale bytes.
void expect_wqe(const Qp& qp, const ibv_send_wr& wr, const std::string& expected) {
    Ring& sq = qp.device.sq;
    for (const bool as_batch : {false, true}) {
        std::memset(&sq.at(sq.count), 0xee, sq.stride);
        EXPECT_EQ(as_batch ? post_as_batch(qp, wr) : qp.post(wr), 0);
        EXPECT_EQ(le64toh(sq.at(sq.count).header.index), sq.count);
        EXPECT_EQ(text_of(sq, sq.count++), expected) << "opcode " << wr.opcode << ", batch " << as_batch;
    }
}

void expect_each_opcode(int version) {
    Host host;
    host.device.version = version;
    Rig rig(host);
    const Qp qp = rig.make_qp();
    ibv_sge sge{local_address, 8, lkey};
    const auto expect = [&](ibv_wr_opcode opcode, unsigned flags, const char* v1, const char* v2,
                            const std::string& rest) {
        ibv_send_wr wr{1, nullptr, &sge, 1, opcode, flags, {htobe32(0xa1b2c3d4)}, {{remote_address, rkey}}};
        if (opcode == IBV_WR_SEND_WITH_INV || opcode == IBV_WR_LOCAL_INV) wr.invalidate_rkey = 0xa1b2c3d4;
        if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
            wr.wr.atomic = {remote_address, 0xc0, 0x5a, rkey};
        expect_wqe(qp, wr, (version == 1 ? v1 : v2) + rest);
    };
    const std::string data = "00000008 " + one_sge + " " + zero + " " + zero;
    const std::string rdma = " " + remote + data, send = " " + zero + " 00000000" + data;
    const std::string result = version == 1 ? "00000000 " + one_sge : "00001234 0000112233445566 " + zero;
    expect(IBV_WR_RDMA_WRITE, 0, "04", "21", "01001000000000" + rdma);
    expect(IBV_WR_RDMA_WRITE_WITH_IMM, IBV_SEND_SOLICITED, "05", "61", "010012a1b2c3d4" + rdma);
    expect(IBV_WR_RDMA_READ, IBV_SEND_FENCE, "03", "02", "01001100000000" + rdma);
    expect(IBV_WR_SEND, signaled, "00", "20", "01001800000000" + send);
    expect(IBV_WR_SEND_WITH_IMM, 0, "02", "60", "010010a1b2c3d4" + send);
    expect(IBV_WR_SEND_WITH_INV, 0, "01", "a0", "010010a1b2c3d4" + send);
    expect(IBV_WR_ATOMIC_CMP_AND_SWP, 0, "06", "04",
           "01001000000000 " + remote + "00000000 0000005a00000000 000000c0" + result);
    expect(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, "07", "05",
           "01001000000000 " + remote + "00000000 000000c000000000 00000000" + result);
    expect(IBV_WR_LOCAL_INV, 0, "09", "07", "000010a1b2c3d4 " + hex(std::string(48, 0).data(), 48));
    EXPECT_EQ(rig.kernel.doorbells[sq_qtype], doorbell(qp.device.sq, 18));
}

TEST(Posting, EachOpcodeOnEachFirmware) {
    expect_each_opcode(1);
    expect_each_opcode(2);
}

TEST(Posting, DatagramsThroughBothInterfaces) {
    Rig rig;
    const Qp qp = rig.make_qp({.type = IBV_QPT_UD});
    ibv_sge sge{local_address, 8, lkey};
    ibv_send_wr wr{1, nullptr, &sge, 1, IBV_WR_SEND};
    wr.wr.ud = {rig.make_ah(), 0xabcdef, 0x11223344};
    const __be32 id = htobe32(wr.wr.ud.ah->handle);
    expect_wqe(qp, wr,
               "2001001000000000 " + hex(&id, 4) + "00abcdef 1122334400000008 " + one_sge + " " + zero + " " + zero);

    wr.opcode = IBV_WR_RDMA_WRITE;
    EXPECT_EQ(qp.post(wr), EINVAL);
    EXPECT_EQ(post_as_batch(qp, wr), EINVAL);
    ibv_wr_start(qp.ex);
    ibv_wr_send(qp.ex);
    EXPECT_EQ(ibv_wr_complete(qp.ex), EINVAL) << "no address";

    ibv_qp_init_attr plain{.send_cq = rig.cq, .recv_cq = rig.cq, .qp_type = IBV_QPT_UD};
    EXPECT_EQ(ibv_qp_to_qp_ex(rig.own(ibv_create_qp(rig.pd, &plain), ibv_destroy_qp)), nullptr);
}

TEST(Posting, WindowsBindAndUnbind) {
    Rig rig;
    const Qp qp = rig.make_qp();
    char memory[64];
    ibv_mr* mr = rig.own(ibv_reg_mr(rig.pd, memory, sizeof memory, IBV_ACCESS_MW_BIND), ibv_dereg_mr);
    ibv_mw* first = rig.own(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1), ibv_dealloc_mw);
    ibv_mw* second = rig.own(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2), ibv_dealloc_mw);
    mr->lkey = lkey, first->rkey = 0x7700, second->rkey = 0x8800;
    const std::string range = "0000112233445566 0000000000000040 00001234",
                      rest = "0000 " + zero + " " + zero + " " + zero;

    ibv_send_wr wr{.opcode = IBV_WR_BIND_MW,
                   .bind_mw = {second, 0x8842, {mr, local_address, 64, IBV_ACCESS_REMOTE_READ}}};
    expect_wqe(qp, wr, "0842001000008800 " + range + "c004" + rest);
    ibv_mw_bind bind{.bind_info = wr.bind_mw.bind_info};
    EXPECT_EQ(ibv_bind_mw(qp.verbs, first, &bind), 0);
    EXPECT_EQ(text_of(qp.device.sq, 2), "0801001000007700 " + range + "4004" + rest);
    bind = {};
    EXPECT_EQ(ibv_bind_mw(qp.verbs, first, &bind), 0) << "an unbind has no region";
    EXPECT_EQ(text_of(qp.device.sq, 3), "0801001000007701 " + zero + " " + zero + " 000000004000" + rest);
    EXPECT_EQ(first->rkey, 0x7701U);

    wr.bind_mw.bind_info.length = 0;
    EXPECT_EQ(qp.post(wr), EINVAL);
    wr.bind_mw = {first, 0x7702, {mr, local_address, 64}};
    EXPECT_EQ(qp.post(wr), EINVAL);
}

void expect_list(ionic_wqe& wqe, std::span<const ibv_sge> sges, unsigned format) {
    EXPECT_EQ(std::pair(size_t{wqe.header.count}, be16toh(wqe.header.flags) / 0x1000U), std::pair(sges.size(), format));
    const auto* list = reinterpret_cast<ionic_sge*>(reinterpret_cast<uintptr_t>(&wqe) + (format ? 64 : 32));
    for (size_t i = 0; i < sges.size(); ++i) {
        const ibv_sge found{be64toh(list[i].addr), be32toh(list[i].length), be32toh(list[i].lkey)};
        const auto& lengths = wqe.send.payload;
        const uint32_t early = format == 1 ? be32toh(lengths.lengths32[i]) : be16toh(lengths.lengths16[i]);
        EXPECT_EQ(hex(&found, sizeof found), hex(&sges[i], sizeof found));
        EXPECT_TRUE(!format || early == found.length);
    }
}

TEST(Posting, ScatterListsInEachFormat) {
    for (const uint32_t spec : {0, 8, 16}) {
        Host host;
        host.device.max_spec = spec;
        Rig rig(host);
        const uint32_t most = spec ? spec : 6;
        const Qp qp = rig.make_qp({.cap = {32, 32, most, most, 0}});
        std::vector<ibv_sge> sges;
        for (uint32_t count = 0; count <= most + 1; ++count) {
            ibv_recv_wr wr{0, nullptr, sges.data(), int(count)}, *bad;
            const int expected = count > most ? EINVAL : 0;
            EXPECT_EQ(qp.post({0, nullptr, sges.data(), int(count), IBV_WR_SEND}), expected);
            EXPECT_EQ(ibv_post_recv(qp.verbs, &wr, &bad), expected);
            if (expected) break;
            const unsigned format = !spec || count <= 2 || count == 16 ? 0 : count <= 8 ? 1 : 2;
            expect_list(qp.device.sq.at(count), sges, format);
            expect_list(qp.device.rq.at(count), sges, format);
            const uint32_t total = std::accumulate(sges.begin(), sges.end(), 0U,
                                                   [](uint32_t sum, const ibv_sge& sge) { return sum + sge.length; });
            EXPECT_EQ(be32toh(qp.device.sq.at(count).send.length), total);
            EXPECT_EQ(be32toh(qp.device.rq.at(count).header.operand), total);
            sges.push_back({local_address + count, count == 15 ? 0x10000 : 100 + count, lkey + count});
        }
    }
}

TEST(Posting, InlineDataOfEveryLength) {
    Rig rig;
    const Qp qp = rig.make_qp({.cap = {1000, 1, 1, 1, 200}});
    ASSERT_EQ(qp.cap.max_inline_data, 224U);
    uint8_t data[256];
    std::iota(std::begin(data), std::end(data), 1);
    for (uint32_t length = 0; length <= 225; ++length) {
        const uint32_t cut = length / 3;
        ibv_sge sges[] = {{uintptr_t(data), cut}, {uintptr_t(data + cut), length - cut}};
        const ibv_data_buf buffers[] = {{data, cut}, {data + cut, length - cut}};
        const int expected = length > 224 ? EINVAL : 0;
        EXPECT_EQ(qp.post({0, nullptr, sges, 2, IBV_WR_SEND, IBV_SEND_INLINE}), expected);
        ibv_wr_start(qp.ex);
        ibv_wr_send(qp.ex);
        length % 2 ? ibv_wr_set_inline_data(qp.ex, data, length) : ibv_wr_set_inline_data_list(qp.ex, 2, buffers);
        EXPECT_EQ(ibv_wr_complete(qp.ex), expected);
        for (uint32_t position = 2 * length; !expected && position < 2 * length + 2; ++position) {
            const ionic_wqe& wqe = qp.device.sq.at(position);
            EXPECT_EQ(hex(&wqe.header.opcode, 4) + hex(&wqe.send.payload, length), "20000014" + hex(data, length));
            EXPECT_EQ(be32toh(wqe.send.length), length);
        }
    }
}

TEST(Posting, BadRequestsStopTheListThere) {
    Rig rig;
    const Qp qp = rig.make_qp({.cap = {16, 16, 2, 2, 32}});
    ibv_sge huge[] = {{0, 1U << 31}, {0, 1}}, word{0, 8}, too_long{0, (1U << 31) + 1};
    const ibv_send_wr faults[] = {{0, nullptr, huge, 2, IBV_WR_SEND},
                                  {0, nullptr, &too_long, 1, IBV_WR_SEND},
                                  {0, nullptr, &word, -1, IBV_WR_SEND},
                                  {0, nullptr, &word, -1, IBV_WR_SEND, IBV_SEND_INLINE},
                                  {0, nullptr, &word, 1, IBV_WR_TSO},
                                  {0, nullptr, &word, 1, IBV_WR_RDMA_READ, IBV_SEND_INLINE},
                                  {0, nullptr, &word, 1, IBV_WR_RDMA_WRITE, IBV_SEND_SOLICITED},
                                  {0, nullptr, huge + 1, 1, IBV_WR_ATOMIC_FETCH_AND_ADD},
                                  {0, nullptr, &word, 0, IBV_WR_ATOMIC_CMP_AND_SWP}};
    uint32_t posted = 0;
    for (ibv_send_wr fault : faults) {
        ibv_send_wr good{0, &fault, huge, 1, IBV_WR_SEND}, *bad = nullptr;
        EXPECT_EQ(ibv_post_send(qp.verbs, &good, &bad), EINVAL);
        EXPECT_EQ(std::exchange(bad, nullptr), &fault);
        EXPECT_EQ(ibv_post_send(qp.verbs, &fault, &bad), EINVAL);
        EXPECT_EQ(bad, &fault);
        EXPECT_EQ(rig.kernel.doorbells[sq_qtype], doorbell(qp.device.sq, ++posted));
    }
    ibv_recv_wr receive{0, nullptr, &too_long, 1}, *bad = nullptr;
    qp.receive(1);
    EXPECT_EQ(ibv_post_recv(qp.verbs, &receive, &bad), EINVAL);
    EXPECT_EQ(bad, &receive);
    EXPECT_EQ(rig.kernel.doorbells[rq_qtype], doorbell(qp.device.rq, 1));
}

TEST(Posting, StatesAndFullQueuesRefuse) {
    Rig rig;
    const Qp qp = rig.make_qp();
    for (uint32_t i = 0; i < qp.cap.max_send_wr; ++i) qp.send(i), qp.receive(i);
    EXPECT_EQ(std::pair(qp.try_send(0), qp.try_receive(0)), std::pair(ENOMEM, ENOMEM));
    qp.move_to(IBV_QPS_RESET);
    EXPECT_EQ(std::pair(qp.try_send(0), qp.try_receive(0)), std::pair(EINVAL, EINVAL));
    qp.move_to(IBV_QPS_INIT);
    EXPECT_EQ(std::pair(qp.try_send(0), qp.try_receive(0)), std::pair(EINVAL, 0));
    qp.move_to(IBV_QPS_RTS);
    qp.move_to(IBV_QPS_SQD);
    EXPECT_EQ(std::pair(qp.try_send(0), qp.try_receive(0)), std::pair(0, 0));
}

TEST(Posting, ColorFlipsEachLapAndRestartsAfterReset) {
    Rig rig;
    const Qp qp = rig.make_qp({.signal_all = true});
    for (int life = 0; life < 2; ++life) {
        for (uint32_t i = 0; i < qp.device.sq.mask + 5; ++i) {
            qp.send(i, 0);
            EXPECT_EQ(flags_of(qp, i), IONIC_WQE_SIGNALED | (i <= qp.device.sq.mask ? IONIC_WQE_COLOR : 0));
            complete_messages(qp.device, i + 1);
            EXPECT_EQ(rig.poll(), Dones{{i}});
        }
        qp.move_to(IBV_QPS_RESET);
        qp.connect();
    }
}

TEST(Batch, LargerThanTheQueueFailsWhole) {
    Rig rig;
    const Qp qp = rig.make_qp();
    for (const uint32_t extra : {1, 100, 0}) {
        EXPECT_EQ(rig.kernel.doorbells[sq_qtype], 0U);
        ibv_wr_start(qp.ex);
        for (uint32_t i = 0; i < qp.cap.max_send_wr + extra; ++i) qp.add_write(i);
        EXPECT_EQ(ibv_wr_complete(qp.ex), extra ? ENOMEM : 0);
    }
    EXPECT_EQ(rig.kernel.doorbells[sq_qtype], doorbell(qp.device.sq, qp.cap.max_send_wr));
}

TEST(Batch, AbortLeavesNoTrace) {
    Rig rig;
    const Qp qp = rig.make_qp();
    ibv_wr_start(qp.ex);
    for (const int id : {1, 2}) qp.add_write(id);
    ibv_wr_local_inv(qp.ex, rkey);
    ibv_wr_abort(qp.ex);
    EXPECT_EQ(flags_of(qp, 0) & IONIC_WQE_COLOR, 0U);
    ibv_wr_start(qp.ex);
    for (const int id : {3, 4}) qp.add_write(id);
    EXPECT_EQ(ibv_wr_complete(qp.ex), 0);
    complete_messages(qp.device, 1);
    EXPECT_EQ(rig.poll(), Dones{{3}});
    complete_messages(qp.device, 2);
    EXPECT_EQ(rig.poll(), Dones{{4}});
}

TEST(Batch, TheBuilderMakesTheRequest) {
    Rig rig;
    const Qp qp = rig.make_qp();
    ibv_wr_start(qp.ex);
    qp.add_write(1);
    ibv_wr_set_sge(qp.ex, lkey, local_address, 8);
    EXPECT_EQ(ibv_wr_complete(qp.ex), EINVAL) << "two setters";
    ibv_wr_start(qp.ex);
    ibv_wr_atomic_fetch_add(qp.ex, rkey, remote_address, 1);
    qp.add_write(1);
    EXPECT_EQ(ibv_wr_complete(qp.ex), EINVAL) << "an atomic with nowhere to put its result";

    ibv_wr_start(qp.ex);
    qp.ex->wr_id = 2;
    ibv_wr_send(qp.ex);
    qp.ex->wr_id = 3;
    ibv_wr_send(qp.ex);
    qp.ex->wr_id = qp.ex->wr_flags = 0;
    ibv_wr_set_sge(qp.ex, lkey, local_address, 8);
    EXPECT_EQ(ibv_wr_complete(qp.ex), 0);
    EXPECT_EQ(text_of(qp.device.sq, 0), "2000001800000000 " + hex(std::string(48, 0).data(), 48));
    complete_messages(qp.device, 2);
    EXPECT_EQ(rig.poll(), (Dones{{2}, {3}}));
}

TEST(Cmb, WqesArriveWithTheRightDoorbell) {
    for (const bool express : {false, true}) {
        Rig rig;
        const Qp in_host = rig.make_qp({.cap = {16, 16, 3, 3, 0}});
        ionic_dv_pd_set_sqcmb(rig.pd, true, express, true);
        ionic_dv_pd_set_rqcmb(rig.pd, true, express, true);
        const Qp qp = rig.make_qp({.cap = {16, 16, 3, 3, 0}});
        for (uint32_t i = 0; i < 100; ++i) {
            for (const Qp* each : {&in_host, &qp}) {
                each->send(i), each->receive(i);
                complete_messages(each->device, i + 1), complete_receive(each->device, i & each->device.rq.mask);
            }
            EXPECT_EQ(rig.poll().size(), 4U);
            for (const auto& [ring, qtype] : {std::pair(&QueuePair::sq, sq_qtype), {&QueuePair::rq, rq_qtype}}) {
                const Ring& cmb = qp.device.*ring;
                const uint64_t word = doorbell(cmb, (i + 1) & cmb.mask);
                const uint64_t last = (&cmb.at<uint64_t>(i))[cmb.stride / 8 - 1];
                EXPECT_EQ(text_of(cmb, i), text_of(in_host.device.*ring, i));
                EXPECT_EQ(last, express ? word | 0x580000 | uint64_t{qtype} << 48 : 0);
                EXPECT_EQ(rig.kernel.doorbells[qtype] == word, !express);
            }
        }
    }
}

TEST(Cmb, EveryStoreWidthOfThisCpuCopiesWholeSlots) {
    for (int stores = 0; stores <= int(ionic::widest_stores()); ++stores) {
        if (ionic::Stores(stores) == ionic::Stores::bytes64 && ionic::widest_stores() == ionic::Stores::direct)
            continue;
        alignas(64) uint8_t from[1024], to[1024]{};
        std::iota(std::begin(from), std::end(from), 1);
        volatile uint64_t bell = 0;
        ionic::detail::WorkRing ring{.mask = 3,
                                     .slots = reinterpret_cast<std::byte*>(from),
                                     .stride = 256,
                                     .doorbell = &bell,
                                     .cmb = reinterpret_cast<std::byte*>(to)};
        ionic::cmb_pusher(IONIC_CMB_WC, ionic::Stores(stores))(ring, 3, 6);
        std::memset(from + 512, 0, 256);
        EXPECT_EQ(hex(to, sizeof to), hex(from, sizeof from));
        EXPECT_EQ(bell, 2U);
    }
}

#ifdef __x86_64__
TEST(Cmb, FencesAndDoorbellsForAListOfThree) {
    struct Case {
        bool enable, express;
        uint8_t mapping;
        size_t fences, doorbells;
    };
    const size_t direct = ionic::widest_stores() == ionic::Stores::direct;
    for (const Case& each : {Case{false, false, 0, 0, 1},
                             {true, false, IONIC_CMB_WC, 1, 1},
                             {true, true, IONIC_CMB_WC, 3, 0},
                             {true, false, IONIC_CMB_UC, direct, 1},
                             {true, true, IONIC_CMB_UC, 3 * direct, 0}}) {
        Rig rig({.cmb_mapping = each.mapping});
        ionic_dv_pd_set_sqcmb(rig.pd, each.enable, each.express, true);
        const Qp qp = rig.make_qp();
        qp.send(0);
        ibv_send_wr list[3] = {{0, list + 1}, {0, list + 2}, {}}, *bad;
        const Trace traced = trace([&] { ibv_post_send(qp.verbs, list, &bad); });
        EXPECT_EQ(std::pair(traced.fences, traced.doorbells.size()), std::pair(each.fences, each.doorbells));
    }
}
#endif

}  // namespace
}  // namespace rig
