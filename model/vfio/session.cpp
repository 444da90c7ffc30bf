// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "vfio/session.hpp"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace ionic::model::vfio {
namespace {

template <class Request>
Request parse(Bytes body) {
    require(body.size() >= sizeof(Request), EINVAL);
    return load<Request>(body);
}

}  // namespace

Session::Session(EventLoop& loop, Fd socket, Nic& nic) : Stream(loop, std::move(socket)), nic_(nic) {
    nic_.chip().send_interrupt = [this](unsigned vector) {
        if (vectors_[vector]) eventfd_write(vectors_[vector].get(), 1);
    };
}

Session::~Session() {
    if (is_open()) closed();
}

void Session::closed() {
    nic_.reset();
    nic_.chip().host.unmap_all();
    nic_.chip().send_interrupt = nullptr;
    vectors_ = {};
}

size_t Session::consume(Bytes input) {
    if (input.size() < sizeof(Header)) return 0;
    const auto header = load<Header>(input);
    if (header.size < sizeof header || header.size > max_message) {
        close();  // there is no telling where the next message starts
        return 0;
    }
    if (input.size() < header.size) return 0;

    const Bytes message = input.first(header.size);
    Header reply{.id = header.id, .command = header.command, .flags = type_reply};
    reply_.clear();
    try {
        require(!(header.flags & type_mask) && negotiated_ != (header.command == Command::version), EINVAL);
        handle(header.command, message.subspan(sizeof header), take_fds(message));
    } catch (const Refusal& refusal) {
        reply_.clear();
        reply.flags |= failed;
        reply.error = refusal.status;
    }
    reply.size = sizeof reply + reply_.size();
    if (!(header.flags & no_reply) && !send(bytes_of(reply), reply_)) close();
    return header.size;
}

void Session::handle(Command command, Bytes body, std::vector<Fd> fds) {
    switch (command) {
    case Command::version:
        return negotiate(parse<Version>(body));
    case Command::dma_map:
        return map(parse<DmaMap>(body), fds);
    case Command::dma_unmap:
        return unmap(parse<DmaUnmap>(body));
    case Command::device_info:
        require(parse<DeviceInfo>(body).argsz >= sizeof(DeviceInfo), EINVAL);
        return answer(bytes_of(DeviceInfo{sizeof(DeviceInfo), VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                                          VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS}));
    case Command::region_info:
        return describe_region(parse<vfio_region_info>(body));
    case Command::irq_info:
        return describe_irq(parse<vfio_irq_info>(body));
    case Command::set_irqs:
        return set_irqs(parse<SetIrqs>(body), std::move(fds));
    case Command::region_read:
    case Command::region_write: {
        const auto request = parse<RegionAccess>(body);
        return access(command, request, body.subspan(sizeof request));
    }
    case Command::device_reset:
        return nic_.reset();
    }
    throw Refusal{ENOTSUP};
}

void Session::negotiate(const Version& offered) {
    require(offered.major == 0, ENOTSUP);
    const std::string limits =
        text(R"({"capabilities":{"max_msg_fds":)", max_fds, R"(,"max_data_xfer_size":)", max_transfer, "}}");
    answer(bytes_of(Version{0, 0}));
    answer({reinterpret_cast<const uint8_t*>(limits.c_str()), limits.size() + 1});
    negotiated_ = true;
}

void Session::map(const DmaMap& request, const std::vector<Fd>& fds) {
    // Without a descriptor it is ROM or another device's registers, where this device has no business.
    if (fds.empty()) return;

    // Touching a page past the end of the file would kill the model.
    struct stat file{};
    require(request.size > 0 && fstat(fds[0].get(), &file) == 0 && fits(request.offset, request.size, file.st_size),
            EINVAL);
    const bool writable = request.flags & VFIO_DMA_MAP_FLAG_WRITE;
    void* start = mmap(nullptr, request.size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fds[0].get(),
                       off_t(request.offset));
    if (start == MAP_FAILED) throw Refusal{uint8_t(errno)};
    const std::shared_ptr<uint8_t> memory(static_cast<uint8_t*>(start),
                                          [size = request.size](uint8_t* bytes) { munmap(bytes, size); });
    require(nic_.chip().host.map(request.address, request.size, memory, writable), EEXIST);
}

void Session::unmap(const DmaUnmap& request) {
    require(!(request.flags & ~VFIO_DMA_UNMAP_FLAG_ALL), ENOTSUP);
    if (request.flags)
        nic_.chip().host.unmap_all();
    else
        nic_.chip().host.unmap(request.address, request.size);
    answer(bytes_of(request));
}

// Each BAR has 64 bits, and so takes two region numbers.
uint64_t Session::region_size(uint32_t region) const {
    if (region == VFIO_PCI_CONFIG_REGION_INDEX) return ConfigSpace::size;
    return region % 2 == 0 && region / 2 < IONIC_BAR_COUNT ? nic_.bar_size(ionic_bar(region / 2)) : 0;
}

void Session::describe_region(vfio_region_info request) {
    require(request.index < VFIO_PCI_NUM_REGIONS, EINVAL);
    const uint64_t size = region_size(request.index);
    const uint32_t flags = size ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0;
    answer(bytes_of(vfio_region_info{.argsz = sizeof request, .flags = flags, .index = request.index, .size = size}));
}

// The error interrupt never fires, but QEMU warns if there is none.
void Session::describe_irq(vfio_irq_info request) {
    require(request.index < VFIO_PCI_NUM_IRQS, EINVAL);
    const uint32_t count =
        request.index == VFIO_PCI_MSIX_IRQ_INDEX ? interrupt_count : request.index == VFIO_PCI_ERR_IRQ_INDEX;
    answer(bytes_of(vfio_irq_info{sizeof request, VFIO_IRQ_INFO_EVENTFD, request.index, count}));
}

void Session::set_irqs(const SetIrqs& request, std::vector<Fd> fds) {
    require(request.index < VFIO_PCI_NUM_IRQS, EINVAL);
    if (request.index != VFIO_PCI_MSIX_IRQ_INDEX) return;
    require(fits(request.start, request.count, interrupt_count), EINVAL);
    if (request.flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE) && request.count == 0) {
        vectors_ = {};
        return;
    }
    require(request.flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD), ENOTSUP);
    require(fds.empty() || fds.size() == request.count, EINVAL);
    fds.resize(request.count);
    std::ranges::move(fds, vectors_.begin() + request.start);
}

void Session::access(Command command, const RegionAccess& request, Bytes data) {
    const bool write = command == Command::region_write, config = request.region == VFIO_PCI_CONFIG_REGION_INDEX;
    require(request.count > 0 && request.count <= max_transfer && data.size() == (write ? request.count : 0) &&
                fits(request.offset, request.count, region_size(request.region)),
            EINVAL);
    answer(bytes_of(request));
    if (write && config) return nic_.write_config(request.offset, data);
    if (write) return nic_.write(ionic_bar(request.region / 2), request.offset, data);

    reply_.resize(sizeof request + request.count);
    const WritableBytes into = WritableBytes(reply_).last(request.count);
    if (config) return nic_.read_config(request.offset, into);
    nic_.read(ionic_bar(request.region / 2), request.offset, into);
}

}  // namespace ionic::model::vfio
