// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A protection domain with its choice of ordering, and the regions in it.
#pragma once

#include <infiniband/ionic_dv.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "view.hpp"

namespace ionic {
inline namespace v1 {

// In a relaxed domain, remote writes to its regions may land in any order.
enum class Ordering { strict, relaxed };

inline constexpr unsigned local_access = IBV_ACCESS_LOCAL_WRITE;
inline constexpr unsigned remote_access =
    local_access | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

struct Pattern;

// It must outlive all that is made in it.
class Domain {
public:
    explicit Domain(const std::string& device, Ordering ordering = Ordering::strict)
        : context_(open(device)),
          pd_(detail::own(ibv_alloc_pd(context_.get()), ibv_dealloc_pd, device)),
          ordering_(ordering) {
        detail::insist(ionic_dv_is_ionic_pd(pd()), device.c_str(), "it belongs to another provider");
    }
    // Adopts a PD, which stays the caller's.
    explicit Domain(ibv_pd* pd, Ordering ordering = Ordering::strict)
        : context_(detail::borrow(pd->context)), pd_(detail::borrow(pd)), ordering_(ordering) {
        detail::insist(ionic_dv_is_ionic_pd(pd), "adopting a PD", "it belongs to another provider");
    }

    [[nodiscard]] ibv_pd* pd() const { return pd_.get(); }
    [[nodiscard]] Ordering ordering() const { return ordering_; }

    // Strict unless this domain is relaxed and the driver says that the device honours the flag.
    [[nodiscard]] Ordering ordering_in_effect() const {
        bool honoured = false;
        std::ifstream(std::string(context_->device->ibdev_path) + "/relaxed_ordering") >> honoured;
        return honoured ? ordering_ : Ordering::strict;
    }

private:
    friend struct Pattern;

    static detail::Owner<ibv_context> open(const std::string& name) {
        const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(nullptr),
                                                                        ibv_free_device_list);
        for (ibv_device** device = list.get(); device && *device; ++device)
            if (name == ibv_get_device_name(*device))
                return detail::own(ibv_open_device(*device), ibv_close_device, name);
        throw Error(ENODEV, name + ": no such RDMA device");
    }

    detail::Owner<ibv_context> context_;
    detail::Owner<ibv_pd> pd_;
    Ordering ordering_;
    std::mutex patterns_lock_;
    std::map<uint32_t, std::weak_ptr<const Pattern>> patterns_;
};

struct RegionOptions {
    unsigned access = local_access;
    // Keeps a region of flags or counters strict in a relaxed domain.
    bool strict = false;
};

struct DmaBuf {
    int fd;
    uint64_t offset, length;
};

// Registers memory that stays the caller's.
class Region {
public:
    template <class T, size_t extent>
    Region(const Domain& domain, std::span<T, extent> memory, RegionOptions options = {})
        : access_(flags(domain, options)),
          address_(reinterpret_cast<uintptr_t>(memory.data())),
          mr_(detail::own(ibv_reg_mr_iova2(domain.pd(), memory.data(), memory.size_bytes(), address_, access_),
                          ibv_dereg_mr, "registering " + std::to_string(memory.size_bytes()) + " bytes")) {}

    Region(const Domain& domain, DmaBuf buffer, RegionOptions options = {})
        : access_(flags(domain, options)),
          address_(buffer.offset),
          mr_(detail::own(
              ibv_reg_dmabuf_mr(domain.pd(), buffer.offset, buffer.length, address_, buffer.fd, int(access_)),
              ibv_dereg_mr, "registering a dma-buf")) {}

    template <class T = std::byte>
    [[nodiscard]] Local<T> local() const {
        return {address_, mr_->length / sizeof(T), mr_->lkey, access_};
    }
    template <class T = std::byte>
    [[nodiscard]] Remote<T> remote() const {
        return {address_, mr_->length / sizeof(T), mr_->rkey, access_};
    }

private:
    static unsigned flags(const Domain& domain, RegionOptions options) {
        const bool relaxed = domain.ordering() == Ordering::relaxed && !options.strict;
        return (options.access & ~IBV_ACCESS_RELAXED_ORDERING) | (relaxed ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0U);
    }

    unsigned access_;
    uint64_t address_;
    detail::Owner<ibv_mr> mr_;
};

// A repeated value for fills to copy from. The lists of a domain share it.
struct Pattern {
    static constexpr uint64_t min_bytes = 4 << 10, max_bytes = 256 << 10;

    Pattern(const Domain& domain, uint32_t value, size_t bytes)
        : words(bytes / sizeof value, value), region(domain, std::span(words), {.access = 0, .strict = true}) {}

    // Sizes double, so all those of one value come to less than twice the largest.
    static std::shared_ptr<const Pattern> get(Domain& domain, uint32_t value, uint64_t fill_bytes) {
        const size_t bytes = std::bit_ceil(std::clamp(fill_bytes, min_bytes, max_bytes));
        const std::lock_guard guard(domain.patterns_lock_);
        // Dead entries go each time the count doubles.
        if (std::has_single_bit(domain.patterns_.size()) && !domain.patterns_.contains(value))
            std::erase_if(domain.patterns_, [](const auto& entry) { return entry.second.expired(); });
        auto pattern = domain.patterns_[value].lock();
        if (!pattern || pattern->region.local().count < bytes)
            domain.patterns_[value] = pattern = std::make_shared<Pattern>(domain, value, bytes);
        return pattern;
    }

    std::vector<uint32_t> words;
    Region region;
};

}  // namespace v1
}  // namespace ionic
