// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Each vfio-user message gets its answer, and each bad one an errno.
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "rig.hpp"
#include "vfio/session.hpp"

namespace ionic::model::vfio {
namespace {

constexpr uint32_t both = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE;
constexpr uint32_t with_fd = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD;

class Protocol : public testing::Test, protected Simulation {
protected:
    Protocol() : Simulation({}, 0, 1), loop(scheduler) {
        std::array<int, 2> ends{};
        checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
        client = Fd(ends[0]);
        session.emplace(loop, Fd(ends[1]), nics[0]);
    }

    void send(Bytes bytes, int fd = -1) {
        iovec part{const_cast<uint8_t*>(bytes.data()), bytes.size()};
        alignas(cmsghdr) std::array<uint8_t, CMSG_SPACE(sizeof fd)> control{};
        store(control, 0, cmsghdr{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS});
        store(control, CMSG_LEN(0), fd);
        const msghdr message{.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.data(),
                             .msg_controllen = fd < 0 ? 0 : control.size()};
        checked(sendmsg(client.get(), &message, 0), "sendmsg");
    }

    static std::vector<uint8_t> message(Command command, Bytes body, uint32_t flags = 0) {
        std::vector<uint8_t> bytes(sizeof(Header) + body.size());
        store(bytes, 0, Header{7, command, uint32_t(bytes.size()), flags});
        std::ranges::copy_backward(body, bytes.end());
        return bytes;
    }

    // Returns the errno, and keeps the reply's body.
    uint32_t await() {
        std::array<uint8_t, 256> bytes{};
        ssize_t size = 0;
        while ((size = recv(client.get(), bytes.data(), bytes.size(), MSG_DONTWAIT)) < 0) loop.run_once();
        const auto header = load<Header>(bytes);
        EXPECT_EQ(std::tuple(header.id, header.size, header.flags),
                  std::tuple(7, size, type_reply | (header.error ? failed : 0)));
        reply.assign(bytes.begin() + sizeof header, bytes.end());
        return header.error;
    }

    template <class Body>
    int ask(Command command, const Body& body, int fd = -1) {
        send(message(command, bytes_of(body)), fd);
        return await();
    }

    void negotiate() {
        ASSERT_EQ(ask(Command::version, Version{0, 1}), 0);
        enable();
    }
    void enable() { nics[0].write_config(PCI_COMMAND, bytes_of(uint16_t{PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER})); }

    int propose(const std::string& json) {
        std::vector<uint8_t> body(sizeof(Version) + json.size() + 1);
        std::ranges::copy(json, &body[sizeof(Version)]);
        send(message(Command::version, body));
        return await();
    }

    static Fd guest_memory(off_t size) {
        Fd file(memfd_create("guest", 0));
        checked(ftruncate(file.get(), size), "ftruncate");
        return file;
    }

    struct Write {
        RegionAccess access;
        uint32_t value;
    } __attribute__((packed));

    uint32_t read(uint32_t region, uint64_t offset) {
        EXPECT_EQ(ask(Command::region_read, RegionAccess{offset, region, 4}), 0);
        return load<uint32_t>(reply, sizeof(RegionAccess));
    }

    EventLoop loop;
    Fd client;
    std::optional<Session> session;
    std::vector<uint8_t> reply;
};

TEST_F(Protocol, Version) {
    EXPECT_EQ(ask(Command::device_reset, 0), EINVAL);
    EXPECT_EQ(ask(Command::version, Version{1, 0}), ENOTSUP);
    negotiate();
    EXPECT_EQ(reply[sizeof(Version)], '{');
    EXPECT_EQ(ask(Command::version, Version{}), EINVAL);
    EXPECT_EQ(ask(Command(99), 0), ENOTSUP);
}

TEST_F(Protocol, TheCapabilitiesAreAmongThoseProposed) {
    for (const char* bad : {"{", "[]", "\"\xff\""}) EXPECT_EQ(propose(bad), EINVAL) << bad;
    ASSERT_EQ(propose(R"({"capabilities":{"max_msg_fds":16,"write_multiple":true}})"), 0);
    EXPECT_STREQ(reinterpret_cast<const char*>(&reply[sizeof(Version)]), R"({"capabilities":{"max_msg_fds":8}})");
}

TEST_F(Protocol, NoAnswerIsLongerThanArgszAllows) {
    negotiate();
    EXPECT_EQ(ask(Command::region_info, vfio_region_info{.argsz = 31}), EINVAL);
    EXPECT_EQ(ask(Command::irq_info, vfio_irq_info{.argsz = 15}), EINVAL);
    EXPECT_EQ(ask(Command::dma_unmap, DmaUnmap{.argsz = 23, .size = 0x1000}), EINVAL);
}

TEST_F(Protocol, Descriptions) {
    negotiate();
    EXPECT_EQ(ask(Command::device_info, DeviceInfo{sizeof(DeviceInfo)}), 0);
    EXPECT_EQ(load<DeviceInfo>(reply).regions, VFIO_PCI_NUM_REGIONS);
    EXPECT_EQ(ask(Command::device_info, uint32_t{16}), EINVAL);
    for (uint32_t index = 0; index < VFIO_PCI_NUM_REGIONS; ++index) {
        EXPECT_EQ(ask(Command::region_info, vfio_region_info{.argsz = 32, .index = index}), 0);
        EXPECT_FALSE(load<vfio_region_info>(reply).flags & VFIO_REGION_INFO_FLAG_MMAP);
        EXPECT_EQ(load<vfio_region_info>(reply).size > 0, index == 0 || index == 2 || index == 4 || index == 7);
    }
    EXPECT_EQ(ask(Command::region_info, vfio_region_info{.argsz = 32, .index = VFIO_PCI_NUM_REGIONS}), EINVAL);
    EXPECT_EQ(ask(Command::irq_info, vfio_irq_info{.argsz = 16, .index = VFIO_PCI_MSIX_IRQ_INDEX}), 0);
    EXPECT_EQ(load<vfio_irq_info>(reply).count, interrupt_count);
    EXPECT_EQ(ask(Command::irq_info, vfio_irq_info{.argsz = 16, .index = VFIO_PCI_NUM_IRQS}), EINVAL);
}

TEST_F(Protocol, RegionAccessAndReset) {
    constexpr uint64_t window = IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, window);
    negotiate();
    EXPECT_EQ(read(0, 0), IONIC_SIGNATURE);
    EXPECT_EQ(read(VFIO_PCI_CONFIG_REGION_INDEX, 0), 0x10021dd8U);
    send(message(Command::region_write, bytes_of(Write{{window, 0, 4}, 42}), no_reply));
    EXPECT_EQ(read(0, window), 42U);
    EXPECT_EQ(ask(Command::device_reset, 0), 0);
    EXPECT_EQ(read(0, window), ~0U) << "a reset turns the BARs off";
    enable();
    EXPECT_EQ(read(0, window), 0U);

    for (const RegionAccess& bad :
         {RegionAccess{IONIC_REGS_MIN_SIZE - 2, 0, 4}, {~0ULL, 0, 4}, {0, 1, 4}, {0, 99, 4}, {0, 4, ~0U}})
        EXPECT_EQ(ask(Command::region_read, bad), EINVAL);
    EXPECT_EQ(ask(Command::region_write, Write{{window, 0, 8}, 0}), EINVAL);
}

TEST_F(Protocol, DmaMapAndUnmap) {
    const Fd file = guest_memory(0x2000);
    AddressSpace& host = nics[0].chip().host;
    negotiate();

    // The descriptor must stay with its own message when both arrive in one read.
    send(message(Command::dma_map, bytes_of(DmaMap{.argsz = 32, .flags = both, .address = 0x9000, .size = 0x1000}),
                 no_reply));
    EXPECT_EQ(ask(Command::dma_map,
                  DmaMap{.argsz = 32, .flags = both, .offset = 0x1000, .address = 0x5000, .size = 0x1000}, file.get()),
              0);
    EXPECT_FALSE(host.write(0x9000, bytes_of('x')));
    EXPECT_TRUE(host.write(0x5001, bytes_of('x')));
    char found = 0;
    EXPECT_EQ(pread(file.get(), &found, 1, 0x1001), 1);
    EXPECT_EQ(found, 'x');

    EXPECT_EQ(ask(Command::dma_map, DmaMap{.argsz = 32, .flags = both, .address = 0x4000, .size = 0x2000}, file.get()),
              EEXIST);
    EXPECT_EQ(ask(Command::dma_map, DmaMap{.argsz = 32, .flags = both, .address = 0x8000, .size = 0x3000}, file.get()),
              EINVAL);
    EXPECT_EQ(ask(Command::dma_map, DmaMap{.argsz = 32, .flags = VFIO_DMA_MAP_FLAG_READ, .address = 0, .size = 0x1000},
                  file.get()),
              0);
    EXPECT_FALSE(host.write(0, bytes_of('x')));
    EXPECT_EQ(ask(Command::dma_unmap, DmaUnmap{.argsz = 24, .address = 0x1000, .size = 0ULL - 0x1000}), 0)
        << "its end wraps to 0";
    EXPECT_FALSE(host.write(0x5001, bytes_of('x')));
    EXPECT_TRUE(host.read(0, writable_bytes_of(found)));
}

TEST_F(Protocol, AMappingKeepsItsRightsAndItsWholeRange) {
    const Fd file = guest_memory(0x2000);
    AddressSpace& host = nics[0].chip().host;
    char byte = 0;
    negotiate();
    ASSERT_EQ(ask(Command::dma_map, DmaMap{32, VFIO_DMA_MAP_FLAG_WRITE, 0, 0x4000, 0x2000}, file.get()), 0);
    EXPECT_FALSE(host.read(0x4000, writable_bytes_of(byte)) || host.word(0x4000));
    for (const uint64_t address : {0x3000, 0x4000, 0x5000})
        EXPECT_EQ(ask(Command::dma_unmap, DmaUnmap{24, 0, address, address == 0x4000 ? 0x1000U : 0x2000U}), EINVAL);
    EXPECT_TRUE(host.write(0x4000, bytes_of(byte)) && host.write(0x5000, bytes_of(byte)));

    EXPECT_EQ(ask(Command::dma_map, DmaMap{32, both, 0, 0x5000, 0x1000}), EEXIST) << "with no descriptor too";
    EXPECT_EQ(ask(Command::dma_map, DmaMap{32, both, 0, 0x8000, 0x1000}), 0);
    EXPECT_EQ(ask(Command::dma_map, DmaMap{32, both, 0, 0x8000, 0x1000}, file.get()), EEXIST);
    EXPECT_EQ(ask(Command::dma_map, DmaMap{32, both, 0, 0ULL - 0x1000, 0x2000}, file.get()), EINVAL);
}

TEST_F(Protocol, MorePagesThanAProcessCanHaveMappings) {
    const Fd file = guest_memory(0x1000);
    negotiate();
    for (uint64_t page = 0; page < 70'000; ++page)
        ASSERT_EQ(ask(Command::dma_map, DmaMap{32, both, 0, page * 0x1000, 0x1000}, file.get()), 0) << page;
}

TEST_F(Protocol, TheDeviceOutlivesItsClientButNotTheClientsMemory) {
    constexpr uint64_t window = IONIC_REGS_DEVCMD + offsetof(ionic_devcmd_regs, window);
    negotiate();
    ASSERT_EQ(ask(Command::dma_map, DmaMap{32, both, 0, 0, 0x1000}, guest_memory(0x1000).get()), 0);
    ASSERT_EQ(ask(Command::region_write, Write{{window, 0, 4}, 42}), 0);
    client = Fd();
    while (session->is_open()) loop.run_once();
    uint32_t value = 0;
    nics[0].read(IONIC_BAR_REGS, window, writable_bytes_of(value));
    EXPECT_EQ(value, 42U);
    EXPECT_EQ(nics[0].chip().host.mappings(), 0U);
}

TEST_F(Protocol, TheClientCanTriggerAnInterruptButNotBlockOne) {
    constexpr uint32_t msix = VFIO_PCI_MSIX_IRQ_INDEX, trigger = VFIO_IRQ_SET_ACTION_TRIGGER;
    const Fd vector(eventfd(0, 0));
    eventfd_t count = 0;
    negotiate();
    ASSERT_EQ(ask(Command::set_irqs, SetIrqs{20, with_fd, msix, 5, 1}, vector.get()), 0);
    ASSERT_TRUE(fcntl(vector.get(), F_GETFL) & O_NONBLOCK);
    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, trigger | VFIO_IRQ_SET_DATA_NONE, msix, 4, 2}), 0);
    for (const uint32_t wanted : {0x0001, 0x0100})
        EXPECT_EQ(ask(Command::set_irqs, std::pair{SetIrqs{22, trigger | VFIO_IRQ_SET_DATA_BOOL, msix, 4, 2}, wanted}),
                  0);
    EXPECT_EQ(eventfd_read(vector.get(), &count), 0);
    EXPECT_EQ(count, 2U);

    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, trigger | VFIO_IRQ_SET_DATA_BOOL, msix, 4, 2}), EINVAL);
    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, with_fd, msix, 5, 1}, client.get()), EINVAL) << "a socket";
    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, with_fd, VFIO_PCI_INTX_IRQ_INDEX, 0, 1}, vector.get()), EINVAL);
}

TEST_F(Protocol, SetIrqs) {
    const Fd vector(eventfd(0, EFD_NONBLOCK));
    const auto fires = [&] {
        eventfd_t count = 0;
        nics[0].chip().send_interrupt(5);
        return eventfd_read(vector.get(), &count) == 0;
    };
    negotiate();
    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, with_fd, VFIO_PCI_MSIX_IRQ_INDEX, 5, 1}, vector.get()), 0);
    EXPECT_TRUE(fires());
    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, with_fd, VFIO_PCI_MSIX_IRQ_INDEX, 5, 1}), 0);
    EXPECT_FALSE(fires());
    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, with_fd, VFIO_PCI_MSIX_IRQ_INDEX, ~0U, 2}), EINVAL);
    EXPECT_EQ(ask(Command::set_irqs, SetIrqs{20, with_fd, VFIO_PCI_MSIX_IRQ_INDEX, 0, 2}, vector.get()), EINVAL);
}

TEST_F(Protocol, AMessageMayArriveInPiecesButNotWithAnImpossibleSize) {
    for (const uint8_t byte : message(Command::version, bytes_of(Version{}))) {
        send(bytes_of(byte));
        loop.run_once();
    }
    EXPECT_EQ(await(), 0U);
    send(bytes_of(Header{.size = 3}));
    loop.run_once();
    EXPECT_FALSE(session->is_open() || Session::serves(nics[0]));
}

}  // namespace
}  // namespace ionic::model::vfio
