// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "status.hpp"

#include <fmt/core.h>

#include "binding.hpp"
#include "library.hpp"

namespace ionicctl {
namespace {

std::optional<Pool> read_pool(const Port& port, const std::string& name) {
    const auto used = read_number(port.rdma_file(name + "_used")), total = read_number(port.rdma_file(name + "_total"));
    return used && total ? std::optional(Pool{*used, *total}) : std::nullopt;
}

void row(const char* label, const std::string& text) { fmt::print("  {:<12}{}\n", label, text); }

void print_link(const Port& port, const Link& link) {
    row("netdev",
        fmt::format("{}, {}{}, MTU {}{}", port.netdev, link.state(),
                    link.megabits ? fmt::format(", {:g} Gb/s", double(*link.megabits) / 1000) : "",
                    link.mtu.value_or(0), port.rdma.empty() ? "" : fmt::format(" (path MTU {})", link.path_mtu())));
}

void print_resources(const Resources& resources) {
    const std::string untold = "not reported by this driver";
    Words qps;
    for (const uint64_t count : resources.pipeline_qps) qps.push_back(std::to_string(count));
    row("pipelines", !resources.pipelines ? untold
                     : qps.empty()        ? std::to_string(*resources.pipelines)
                                          : fmt::format("{}, with {} QPs", qps.size(), joined(qps, " and ")));
    const auto& cmb = resources.cmb_bytes;
    row("CMB", !cmb         ? untold
               : cmb->total ? fmt::format("{} of {} KiB used", cmb->used >> 10, cmb->total >> 10)
                            : "none");
    const auto& entries = resources.page_table_entries;
    row("page table", entries ? fmt::format("{} of {} entries used", entries->used, entries->total) : untold);
}

}  // namespace

Resources::Resources(const Port& port)
    : pipelines(read_number(port.rdma_file("pipelines"))),
      cmb_bytes(read_pool(port, "cmb")),
      page_table_entries(read_pool(port, "ptes")) {
    for (uint64_t pipeline = 0; pipeline < pipelines.value_or(0); ++pipeline)
        pipeline_qps.push_back(read_number(port.rdma_file(fmt::format("pipeline{}_qps", pipeline))).value_or(0));
}

std::vector<Status> status(const std::vector<Port>& ports) {
    std::vector<Status> statuses;
    for (const Port& port : ports) {
        Resources resources(port);
        // Other drivers tell this only to the library.
        if (!port.rdma.empty() && !resources.pipelines)
            if (const std::string count = Probe(port)["pipelines"]; !count.empty())
                resources.pipelines = std::stoul(count);
        statuses.push_back({port, is_persistent(port), firmware_of(port), link_of(port), resources, usable_gids(port)});
    }
    return statuses;
}

void print(const std::vector<Status>& statuses) {
    for (const auto& [port, persistent, firmware, link, resources, gids] : statuses) {
        fmt::print("{}{}  {}\n", &port == &statuses.front().port ? "" : "\n", port.address,
                   port.rdma.empty() ? "no RDMA device; `ionicctl doctor` says why" : port.rdma);
        row("driver", (port.driver.empty() ? "none" : port.driver) +
                          (persistent ? fmt::format(" (every boot binds {})", our_driver) : ""));
        if (!firmware.empty()) row("firmware", firmware);
        if (!port.netdev.empty()) print_link(port, link);
        if (port.rdma.empty()) continue;
        print_resources(resources);
        if (gids.empty()) row("GIDs", "none is usable");
        for (const Gid& gid : gids)
            row(&gid == gids.data() ? "GIDs" : "",
                fmt::format("{:<3} {} on {}{}", gid.index, gid.address, gid.netdev, gid.best ? "  <- use this" : ""));
    }
}

}  // namespace ionicctl
