// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Two of these, each reading the other's output, run RC and UD traffic both ways at once and check every byte.
// It uses no ionic call, so that either one can run on Soft-RoCE.
// usage: exchange DEVICE
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "verbs.hpp"

namespace {

using namespace std::chrono_literals;

constexpr uint32_t rounds = 100, rounds_in_flight = 4, datagrams = 200, qkey = 0x77;
constexpr size_t slot = 24 << 10, grh_size = sizeof(ibv_grh), datagram_slot = grh_size + 4096;

struct Memory {
    uint64_t sum, swapped;
    std::array<uint64_t, rounds> sums_seen, swaps_seen;
    std::array<std::array<uint8_t, slot>, rounds> source, sent, written, read;
    std::array<std::array<uint8_t, datagram_slot>, datagrams> mail;
};

struct Greeting {
    verbs::Address rc, ud;
    uint64_t memory;
    uint32_t rkey, seed;
};

void require(bool holds, const char* what) {
    if (!holds) throw std::runtime_error(what);
}

template <class T>
T swap_with_peer(const T& mine) {
    T theirs{};
    require(std::fwrite(&mine, sizeof mine, 1, stdout) == 1 && std::fflush(stdout) == 0 &&
                std::fread(&theirs, sizeof theirs, 1, stdin) == 1,
            "the peer has gone");
    return theirs;
}

size_t size_of(uint32_t round) { return round < 4 ? 4095 * round + round / 2 : 1 + round * 7919 % slot; }

// Wireshark guesses at what a datagram carries, and calls a tiny one malformed, whoever sent it.
size_t datagram_size(uint32_t number) { return 4096 - number * 7919 % 4000; }

std::vector<uint8_t> message(uint32_t seed, uint32_t round) {
    std::vector<uint8_t> bytes(slot);
    std::ranges::generate(bytes, std::minstd_rand(seed + round));
    return bytes;
}

class Exchange {
public:
    explicit Exchange(const char* device)
        : context_(verbs::open_device(device)),
          pd_(verbs::own(ibv_alloc_pd(context_.get()), "ibv_alloc_pd")),
          region_(pd_.get(), sizeof(Memory)),
          memory_(*reinterpret_cast<Memory*>(region_.data())),
          rc_(make_qp(IBV_QPT_RC)),
          ud_(make_qp(IBV_QPT_UD)) {
        const uint32_t seed = 1000 * verbs::address_of(rc_.get()).gid.raw[15];
        for (uint32_t round = 0; round < rounds; ++round)
            std::ranges::copy(message(seed, round), memory_.source[round].begin());
        peer_ = swap_with_peer(Greeting{verbs::address_of(rc_.get()), verbs::address_of(ud_.get()), region_.address(),
                                        region_.mr->rkey, seed});
        // The PSNs wrap early on. An emulated peer can be slow, hence the long timeout.
        verbs::connect(rc_.get(), peer_.rc, {.psn = 0xffff00, .timeout = 16});
        verbs::activate(ud_.get(), qkey);
        for (uint32_t i = 0; i < datagrams; ++i)
            verbs::post_receive(ud_.get(), sge(&memory_.mail[i], datagram_slot), i);
        swap_with_peer('.');
    }

    void run_rc() {
        // The receives come late, so the first send meets an RNR NAK.
        for (uint32_t round = 0; round < rounds + rounds_in_flight; ++round) {
            if (round == rounds_in_flight) post_receives();
            if (round >= rounds_in_flight) verbs::next_success(rc_->send_cq);
            if (round < rounds) post_round(round);
        }
        for (uint32_t round = 0; round < rounds; ++round) {
            const ibv_wc arrival = verbs::next_success(rc_->recv_cq);
            require(arrival.wr_id == round && arrival.imm_data == round && arrival.byte_len == size_of(round),
                    "a wrong receive");
        }
        swap_with_peer('.');
        for (uint32_t round = 0; round < rounds; ++round) {
            auto expected = message(peer_.seed, round);
            std::fill(expected.begin() + size_of(round), expected.end(), 0);
            require(std::ranges::equal(memory_.sent[round], expected), "wrong bytes were sent");
            require(std::ranges::equal(memory_.written[round], expected), "wrong bytes were written");
            require(std::ranges::equal(memory_.read[round], expected), "wrong bytes were read");
            require(memory_.sums_seen[round] == 3 * round && memory_.swaps_seen[round] == round,
                    "an atomic did not run once");
        }
        require(memory_.sum == 3 * rounds && memory_.swapped == rounds, "the peer's atomics did not run once");
    }

    // Returns how many datagrams arrived.
    unsigned run_ud() {
        ibv_ah_attr route = verbs::route_to(peer_.ud);
        const auto ah = verbs::own(ibv_create_ah(pd_.get(), &route), "ibv_create_ah");
        for (uint32_t i = 0; i < datagrams; ++i) {
            ibv_sge data = sge(&memory_.source[i % rounds], datagram_size(i));
            verbs::post_send(ud_.get(), {.sg_list = &data,
                                         .num_sge = 1,
                                         .opcode = IBV_WR_SEND_WITH_IMM,
                                         .send_flags = IBV_SEND_SIGNALED,
                                         .imm_data = i,
                                         .wr = {.ud = {ah.get(), peer_.ud.qpn, qkey}}});
            verbs::next_success(ud_->send_cq);
        }
        swap_with_peer('.');
        unsigned arrived = 0;
        for (std::optional<ibv_wc> mail; arrived < datagrams && (mail = verbs::poll(ud_->recv_cq, 2s)); ++arrived) {
            const size_t size = datagram_size(mail->imm_data);
            require(mail->status == IBV_WC_SUCCESS && mail->byte_len == grh_size + size &&
                        mail->src_qp == peer_.ud.qpn &&
                        !std::memcmp(&memory_.mail[mail->wr_id][grh_size],
                                     message(peer_.seed, mail->imm_data % rounds).data(), size),
                    "a wrong datagram");
        }
        return arrived;
    }

private:
    verbs::Owner<ibv_qp> make_qp(ibv_qp_type type) {
        const auto make_cq = [&] {
            return cqs_
                .emplace_back(verbs::own(ibv_create_cq(context_.get(), 256, nullptr, nullptr, 0), "ibv_create_cq"))
                .get();
        };
        ibv_qp_init_attr attributes{
            .send_cq = make_cq(), .recv_cq = make_cq(), .cap = {64, 256, 1, 1}, .qp_type = type};
        return verbs::own(ibv_create_qp(pd_.get(), &attributes), "ibv_create_qp");
    }

    size_t offset_of(const void* part) const { return static_cast<const uint8_t*>(part) - region_.data(); }
    ibv_sge sge(const void* part, size_t size) const { return region_.sge(offset_of(part), size); }

    void post_receives() {
        for (uint32_t round = 0; round < rounds; ++round)
            verbs::post_receive(rc_.get(), sge(&memory_.sent[round], slot), round);
    }

    void post_round(uint32_t round) {
        const auto post = [&](ibv_wr_opcode opcode, const void* local, size_t size, ibv_send_wr request) {
            ibv_sge data = sge(local, size);
            request.wr_id = round;
            request.sg_list = &data;
            request.num_sge = size > 0;
            request.opcode = opcode;
            verbs::post_send(rc_.get(), request);
        };
        const auto remote = [&](const void* part) { return peer_.memory + offset_of(part); };
        const size_t size = size_of(round);
        post(IBV_WR_SEND_WITH_IMM, &memory_.source[round], size, {.imm_data = round});
        post(IBV_WR_RDMA_READ, &memory_.read[round], size,
             {.wr = {.rdma = {remote(&memory_.source[round]), peer_.rkey}}});
        post(IBV_WR_ATOMIC_FETCH_AND_ADD, &memory_.sums_seen[round], 8,
             {.wr = {.atomic = {remote(&memory_.sum), 3, 0, peer_.rkey}}});
        post(IBV_WR_RDMA_WRITE, &memory_.source[round], size,
             {.wr = {.rdma = {remote(&memory_.written[round]), peer_.rkey}}});
        post(IBV_WR_ATOMIC_CMP_AND_SWP, &memory_.swaps_seen[round], 8,
             {.send_flags = IBV_SEND_SIGNALED,
              .wr = {.atomic = {remote(&memory_.swapped), round, round + 1, peer_.rkey}}});
    }

    verbs::Owner<ibv_context> context_;
    verbs::Owner<ibv_pd> pd_;
    verbs::Region region_;
    Memory& memory_;
    std::vector<verbs::Owner<ibv_cq>> cqs_;
    verbs::Owner<ibv_qp> rc_, ud_;
    Greeting peer_{};
};

}  // namespace

int main(int argc, char** argv) try {
    require(argc == 2, "usage: exchange DEVICE");
    Exchange exchange(argv[1]);
    exchange.run_rc();
    std::fprintf(stderr, "%s: RC checked; %u of %u datagrams arrived\n", argv[1], exchange.run_ud(), datagrams);
} catch (const std::exception& error) {
    std::fprintf(stderr, "exchange on %s: %s\n", argv[argc - 1], error.what());
    return 1;
}
