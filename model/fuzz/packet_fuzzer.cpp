// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// No frame harms the model, or writes to another domain's memory. Most have the right ICRC and a likely PSN.
#include "host.hpp"

namespace ionic::model::fuzz {
namespace {

// Takes the far NIC's place on the wire.
class Impostor final : public Port {
public:
    explicit Impostor(Scene& scene) : Port(scene.wire), scene_(scene), input_(scene.input) {}

    void send() {
        const Path path = scene_.there.path_to_peer(input_.below(4));
        const Packet packet = some_packet();
        const size_t payload_size = packet.has(Packet::send | Packet::write | Packet::read_response)
                                        ? std::min(scene_.here.some_length(), 2U << max_mtu_log2)
                                        : input_.rarely();
        const WritableBytes frame = buffer(), payload = begin_frame(frame, path, packet, payload_size);
        std::ranges::fill(payload, 0xa7);
        input_.spoil(frame.first(payload.data() - frame.data()));
        size_t size = end_frame(frame, path, payload);
        if (input_.rarely()) {
            size = input_.below(size + 1);
            input_.spoil(frame.first(size));
        }

        // The wire's buffers are larger than their frames, which would hide a read past the end.
        const std::vector<uint8_t> exact(frame.begin(), frame.begin() + size);
        Packet parsed;
        std::ignore = parse(exact, parsed);
        transmit(exact);
        scene_.scheduler.run(scene_.scheduler.now());
    }

private:
    void deliver(Bytes) override {}

    Packet some_packet() {
        using enum Packet::Trait;
        Host& host = scene_.here;
        const uint32_t operation =
            input_.one_of<uint32_t>({Packet::send, write, read_response, read, acknowledge, atomic_response,
                                     compare_swap, fetch_add, datagram | Packet::send});
        const bool single = operation != Packet::send && operation != write && operation != read_response;
        const uint32_t place = single ? only : input_.one_of<uint32_t>({only, first, 0, last});
        const uint32_t extra = place & last && operation & (Packet::send | write)
                                   ? input_.one_of<uint32_t>({0, immediate, invalidate})
                                   : 0;
        const Transport& transport = *scene_.near.nic.rdma().endpoints().at(Driver::qp)->transport;
        const uint32_t expected = operation & response ? transport.send_psn() - 1 : transport.receive_psn();
        return {.traits = operation | place | extra,
                .solicited = input_.sometimes(),
                .ack_request = input_.sometimes(),
                .dest_qp = Driver::qp,
                .psn = expected - input_.mostly({0, 0, 0, 1, 2, 3, -1}),
                .qkey = Driver::qp,
                .address = host.some_address(),
                .rkey = host.some_key(),
                .length = host.some_length(),
                .swap_or_add = 1,
                .operand = host.some_key(),
                .syndrome = input_.mostly<uint8_t>({ack, rnr_nak, nak_sequence, nak_invalid_request, nak_access})};
    }

    Scene& scene_;
    Input& input_;
};

}  // namespace
}  // namespace ionic::model::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ionic::model::fuzz;
    Input input(data, size);
    Scene scene(input);
    Impostor impostor(scene);
    scene.far.devcmd({.opcode = IONIC_CMD_RESET});
    while (!input.empty()) {
        switch (input.below(12)) {
        case 0:
            scene.run();
            break;
        case 1:
        case 2:
            scene.here.post_send();
            scene.scheduler.run(scene.scheduler.now());
            break;
        case 3:
            scene.here.post_receive();
            break;
        case 4:
            scene.here.post_ethernet(IONIC_QTYPE_RX);
            break;
        case 5:
            scene.here.change_qp();
            break;
        default:
            impostor.send();
        }
    }
    scene.run();
    scene.here.check_secret();
    return 0;
}
