// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// No vfio-user message harms a NIC that has live QPs, and each whole one gets the answer that it asks for.
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "host.hpp"
#include "vfio/session.hpp"

namespace ionic::model::fuzz {
namespace {

using namespace vfio;

class Client {
public:
    explicit Client(Scene& scene) : input_(scene.input), loop_(scene.scheduler), nudge_(scene.scheduler, [] {}) {
        std::array<int, 2> ends{};
        checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), "socketpair");
        checked(ftruncate(memory_.get(), memory_size), "ftruncate");
        socket_ = Fd(ends[0]);
        session_.emplace(loop_, Fd(ends[1]), scene.near.nic);
        if (!input_.rarely()) negotiate();
    }

    [[nodiscard]] bool connected() const { return session_->is_open(); }

    void send_something() {
        const auto command = Command(input_.below(24));
        const uint32_t small = input_.below(10);
        switch (command) {
        case Command::version:
            return negotiate();
        case Command::dma_map:
            return ask(command, DmaMap{sizeof(DmaMap), small, some_range(), some_range(), some_range()}, &memory_);
        case Command::dma_unmap:
            return ask(command, DmaUnmap{sizeof(DmaUnmap), small, some_range(), some_range()});
        case Command::set_irqs:
            return set_irqs(small);
        case Command::region_read:
            return ask(command, some_access());
        case Command::region_write:
            return write(some_access());
        default:
            if (command > Command(16)) return write(some_access());
            return ask(command, vfio_region_info{.argsz = sizeof(vfio_region_info), .index = small});
        }
    }

private:
    static constexpr uint64_t memory_size = 1 << 20;

    uint64_t some_range() {
        return input_.mostly<uint64_t>(
            {0, page_size, memory_size, Driver::data + Driver::data_size, 1ULL << 32, -page_size});
    }

    void negotiate() {
        const std::string_view json = input_.one_of<std::string_view>(
            {"", R"({"capabilities":{"max_msg_fds":8,"max_data_xfer_size":4096}})", R"({"capabilities":[1.5,null]})"});
        std::vector<uint8_t> body(sizeof(Version));
        body.insert(body.end(), json.begin(), json.end());
        exchange(Command::version, std::move(body), nullptr);
    }

    void set_irqs(uint32_t count) {
        const uint32_t kind = 1U << input_.below(3);
        const SetIrqs request{sizeof request, VFIO_IRQ_SET_ACTION_TRIGGER | kind, VFIO_PCI_MSIX_IRQ_INDEX,
                              input_.mostly({0U, interrupt_count - 1}), count};
        const struct {
            SetIrqs request;
            uint32_t chosen;
        } body{request, 0x0100};
        ask(Command::set_irqs, body, kind == VFIO_IRQ_SET_DATA_EVENTFD ? &interrupt_ : nullptr);
    }

    RegionAccess some_access() {
        constexpr uint64_t command = IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, cmd);
        constexpr uint64_t doorbells = hardware_lif * Options().doorbell_pages * page_size;
        constexpr uint32_t config = VFIO_PCI_CONFIG_REGION_INDEX;
        RegionAccess access = input_.one_of<RegionAccess>({{IONIC_REGS_DEVCMD, 0, 4},
                                                           {command, 0, 4},
                                                           {0, 0, 4},
                                                           {offsetof(ionic_info_regs, ticks_low), 0, 4},
                                                           {IONIC_REGS_INTERRUPTS, 0, 4},
                                                           {doorbells, 2, 8},
                                                           {doorbells + Driver::page * page_size, 2, 8},
                                                           {Driver::sq, 4, 64},
                                                           {cmb_size + Driver::sq, 4, 64},
                                                           {cmb_size - 64, 4, max_transfer},
                                                           {0, config, 2},
                                                           {0x40, config, 4}});
        access.offset += input_.below(16) * std::min(access.count, 8U);
        return access;
    }

    void write(const RegionAccess& access) {
        std::vector<uint8_t> body(sizeof access + access.count);
        store(body, 0, access);
        const uint64_t word = field_prep(IONIC_DOORBELL_QID, input_.mostly<uint32_t>({0, Driver::qp, 16})) |
                              input_.mostly<uint32_t>({1, 0, 2, 1 << 15, IONIC_CREDIT_UNMASK, ~0U});
        std::ranges::copy(bytes_of(word).first(std::min<size_t>(access.count, sizeof word)), &body[sizeof access]);
        exchange(Command::region_write, std::move(body), nullptr);
    }

    template <class Body>
    void ask(Command command, const Body& body, const Fd* fd = nullptr) {
        exchange(command, {bytes_of(body).begin(), bytes_of(body).end()}, fd);
    }

    void exchange(Command command, std::vector<uint8_t> message, const Fd* fd) {
        if (input_.rarely()) message.resize(input_.below(2 * message.size()));
        input_.spoil(message);
        const Header meant{++id_, command, uint32_t(sizeof(Header) + message.size()), input_.rarely() ? no_reply : 0};
        const Header header = input_.rarely() ? input_.spoiled(meant) : meant;
        in_step_ &= header.size == meant.size;
        message.insert(message.begin(), bytes_of(header).begin(), bytes_of(header).end());

        if (input_.rarely()) fd = input_.one_of<const Fd*>({nullptr, &memory_, &interrupt_});
        const size_t cut = input_.rarely() ? input_.below(message.size()) : 0;
        if (cut) deliver(Bytes(message).first(cut), std::exchange(fd, nullptr));
        deliver(Bytes(message).subspan(cut), fd);

        std::array<uint8_t, 2 * max_transfer> bytes;
        const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), 0);
        if (!in_step_) return;
        if (header.flags & no_reply) return check(size < 0, "no answer comes unasked");
        const auto reply = load<Header>(bytes);
        check(size > 0 && reply.id == header.id && reply.command == header.command && reply.size == size &&
                  reply.flags == (type_reply | (reply.error ? failed : 0)),
              "a message gets one whole answer");
    }

    void deliver(Bytes bytes, const Fd* fd) {
        const std::vector<int> fds(fd ? input_.one_of<size_t>({1, 2, Stream::max_fds + 1}) : 0, fd ? fd->get() : -1);
        send_with(socket_, bytes, fds);
        // The loop sleeps unless there is work, and sends an answer in the turn after the request.
        for (int turn = 0; turn < 2; ++turn) {
            nudge_.wake();
            loop_.run_once();
        }
    }

    static void send_with(const Fd& socket, Bytes bytes, std::span<const int> fds) {
        iovec part{const_cast<uint8_t*>(bytes.data()), bytes.size()};
        std::vector<uint8_t> control(fds.empty() ? 0 : CMSG_SPACE(fds.size_bytes()));
        if (!fds.empty()) store(control, 0, cmsghdr{CMSG_LEN(fds.size_bytes()), SOL_SOCKET, SCM_RIGHTS});
        for (size_t i = 0; i < fds.size(); ++i) store(control, CMSG_LEN(i * sizeof(int)), fds[i]);
        const msghdr message{
            .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
        sendmsg(socket.get(), &message, MSG_NOSIGNAL);
    }

    Input& input_;
    EventLoop loop_;
    Task nudge_;
    Fd socket_, memory_{memfd_create("guest", 0)}, interrupt_{eventfd(0, EFD_NONBLOCK)};
    std::optional<Session> session_;
    uint16_t id_ = 0;
    bool in_step_ = true;  // both sides agree on where each message starts
};

}  // namespace
}  // namespace ionic::model::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ionic::model::fuzz;
    Input input(data, size);
    Scene scene(input);
    Client client(scene);
    while (!input.empty() && client.connected()) {
        if (input.rarely())
            (input.sometimes() ? scene.here : scene.there).post_send();
        else
            client.send_something();
    }
    return 0;
}
