// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "vfio/session.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

namespace ionic::model::vfio {
namespace {

// 16 GiB in single pages.
constexpr size_t max_mappings = 1 << 22;

template <class Request>
Request parse(Bytes body) {
    require(body.size() >= sizeof(Request), EINVAL);
    const auto request = load<Request>(body);
    if constexpr (requires { request.argsz; }) require(request.argsz >= sizeof request, EINVAL);
    return request;
}

template <class Request>
Bytes after(Bytes body) {
    return body.subspan(std::min(body.size(), sizeof(Request)));
}

// The error interrupt never fires, but QEMU warns if there is none.
uint32_t irq_count(uint32_t index) {
    require(index < VFIO_PCI_NUM_IRQS, EINVAL);
    return index == VFIO_PCI_MSIX_IRQ_INDEX ? interrupt_count : index == VFIO_PCI_ERR_IRQ_INDEX;
}

// An interrupt must neither block the model nor raise SIGPIPE.
void make_harmless(const Fd& vector) {
    struct stat facts{};
    require(fstat(vector.get(), &facts) == 0 && !S_ISFIFO(facts.st_mode) && !S_ISSOCK(facts.st_mode) &&
                fcntl(vector.get(), F_SETFL, O_NONBLOCK) == 0,
            EINVAL);
}

}  // namespace

Session::Session(EventLoop& loop, Fd socket, Nic& nic) : Stream(loop, std::move(socket)), nic_(nic) {
    nic_.chip().send_interrupt = [this](unsigned vector) { trigger(vector); };
}

Session::~Session() {
    if (is_open()) closed();
}

void Session::closed() {
    nic_.lose_host();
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
        return negotiate(parse<Version>(body), after<Version>(body));
    case Command::dma_map:
        return map(parse<DmaMap>(body), fds);
    case Command::dma_unmap:
        return unmap(parse<DmaUnmap>(body));
    case Command::device_info:
        parse<DeviceInfo>(body);
        return answer(bytes_of(DeviceInfo{sizeof(DeviceInfo), VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                                          VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS}));
    case Command::region_info:
        return describe_region(parse<vfio_region_info>(body));
    case Command::irq_info:
        return describe_irq(parse<vfio_irq_info>(body));
    case Command::set_irqs:
        return set_irqs(parse<SetIrqs>(body), after<SetIrqs>(body), std::move(fds));
    case Command::region_read:
    case Command::region_write:
        return access(command, parse<RegionAccess>(body), after<RegionAccess>(body));
    case Command::device_reset:
        return nic_.reset();
    }
    throw Refusal{ENOTSUP};
}

void Session::negotiate(const Version& offered, Bytes json) {
    require(offered.major == 0, ENOTSUP);
    const Bytes source(json.begin(), std::ranges::find(json, 0));
    const auto proposal = source.empty() ? nlohmann::json::object() : nlohmann::json::parse(source, nullptr, false);
    require(proposal.is_object(), EINVAL);

    // The answer may name only what the client has named.
    const auto proposed = proposal.find("capabilities");
    auto capabilities = nlohmann::json::object();
    for (const auto& [name, limit] : {std::pair{"max_msg_fds", max_fds}, {"max_data_xfer_size", max_transfer}})
        if (proposed != proposal.end() && proposed->contains(name)) capabilities[name] = limit;
    const std::string limits = nlohmann::json{{"capabilities", capabilities}}.dump();
    answer(bytes_of(Version{0, 0}));
    answer({reinterpret_cast<const uint8_t*>(limits.c_str()), limits.size() + 1});
    negotiated_ = true;
}

void Session::map(const DmaMap& request, const std::vector<Fd>& fds) {
    AddressSpace& host = nic_.chip().host;
    require(request.size > 0 && request.size - 1 <= ~request.address && fds.size() <= 1, EINVAL);
    require(host.mappings() < max_mappings, ENOSPC);
    // Without a descriptor it is ROM or another device's registers, where this device has no business.
    const uint32_t rights = fds.empty() ? 0 : request.flags;
    const bool writable = rights & VFIO_DMA_MAP_FLAG_WRITE, readable = rights & VFIO_DMA_MAP_FLAG_READ;
    auto memory = fds.empty() ? nullptr : memory_.open(fds[0], request.offset, request.size, writable);
    require(host.map(request.address, request.size, std::move(memory), writable, readable), EEXIST);
}

// The specification wants one mapping's exact range, but QEMU also clears whole ranges, mapped or not.
void Session::unmap(const DmaUnmap& request) {
    require(!(request.flags & ~VFIO_DMA_UNMAP_FLAG_ALL), ENOTSUP);
    if (request.flags)
        nic_.chip().host.unmap_all();
    else
        require(nic_.chip().unmap(request.address, request.size), EINVAL);
    answer(bytes_of(DmaUnmap{sizeof request, request.flags, request.address, request.size}));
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

void Session::describe_irq(vfio_irq_info request) {
    answer(bytes_of(vfio_irq_info{sizeof request, VFIO_IRQ_INFO_EVENTFD, request.index, irq_count(request.index)}));
}

void Session::set_irqs(const SetIrqs& request, Bytes data, std::vector<Fd> fds) {
    const uint32_t kind = request.flags & VFIO_IRQ_SET_DATA_TYPE_MASK, action = request.flags ^ kind;
    require(fits(request.start, request.count, irq_count(request.index)) && std::has_single_bit(kind), EINVAL);
    require(action == VFIO_IRQ_SET_ACTION_TRIGGER, ENOTSUP);  // none is maskable
    require(kind != VFIO_IRQ_SET_DATA_BOOL || data.size() >= request.count, EINVAL);
    require(fds.empty() || (kind == VFIO_IRQ_SET_DATA_EVENTFD && fds.size() == request.count), EINVAL);
    if (request.index != VFIO_PCI_MSIX_IRQ_INDEX) return;

    if (kind == VFIO_IRQ_SET_DATA_EVENTFD) {
        std::ranges::for_each(fds, make_harmless);
        fds.resize(request.count);
        std::ranges::move(fds, vectors_.begin() + request.start);
    } else if (kind == VFIO_IRQ_SET_DATA_NONE && request.count == 0) {
        vectors_ = {};
    } else {
        for (uint32_t i = 0; i < request.count; ++i)
            if (kind == VFIO_IRQ_SET_DATA_NONE || data[i]) trigger(request.start + i);
    }
}

void Session::trigger(unsigned vector) {
    if (vectors_[vector]) eventfd_write(vectors_[vector].get(), 1);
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
