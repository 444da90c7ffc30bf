// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "doctor.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "library.hpp"
#include "modules.hpp"
#include "status.hpp"

namespace ionicctl {
namespace {

using MaybeFinding = std::optional<Finding>;

constexpr uint64_t ample_memlock = uint64_t{1} << 30;
constexpr uint64_t jumbo_mtu = 4200;
// Fewer QPs than this may share a pipeline by chance.
constexpr uint64_t many_qps = 4;
constexpr uint64_t nearly_full_percent = 90;
constexpr uint64_t recent_minutes = 10;

Finding why_no_rdma_device(const Port& port) {
    const std::string bind = "ionicctl bind --persist " + port.address;
    if (port.driver.empty())
        return {"no-driver", Severity::error, "There is no RDMA device, because no driver has the port.",
                fmt::format("Run: {}. If that fails, dmesg says why.", bind)};
    if (port.driver == in_tree_driver)
        return {"in-tree-driver", Severity::error,
                "There is no RDMA device, because the in-tree driver ionic holds the port for Ethernet alone.",
                fmt::format("Run: {}{}", bind,
                            module_is_installed("ionic_rdma") ? ". Or, to keep that driver: modprobe ionic_rdma" : "")};
    if (port.driver != our_driver)
        return {"other-driver", Severity::error, "There is no RDMA device, because " + port.driver + " holds the port.",
                fmt::format("If nothing uses it there, run: {} --force", bind)};
    return {"device-failed", Severity::error,
            "The driver has the port but no RDMA device: the firmware has failed, or the device is in another network "
            "namespace.",
            fmt::format("The driver keeps trying to recover. See: dmesg | grep {}", port.address)};
}

MaybeFinding check_gids(const Port& port) {
    if (std::ranges::count(usable_gids(port), Reach::ipv4, &Gid::reach)) return {};
    return Finding{
        "no-ipv4-gid", Severity::warning, "There is no IPv4 GID, which most programs and peers expect.",
        fmt::format("Run: ip address add ADDRESS/PREFIX dev {}. Then `ionicctl status` gives the GID's index.",
                    port.netdev)};
}

MaybeFinding check_mtu(const Port& port) {
    const Link link = link_of(port);
    if (link.path_mtu() == largest_path_mtu) return {};
    return Finding{"small-mtu", Severity::warning,
                   fmt::format("With an MTU of {}, RDMA packets carry {} bytes and not {}.", link.mtu.value_or(0),
                               link.path_mtu(), largest_path_mtu),
                   fmt::format("Allow frames that large on the switches and peers, then run: ip link set {} mtu {}",
                               port.netdev, jumbo_mtu)};
}

MaybeFinding check_pipelines(const Resources& resources) {
    const auto& qps = resources.pipeline_qps;
    if (qps.size() != 2 || std::min(qps[0], qps[1]) > 0 || qps[0] + qps[1] < many_qps) return {};
    return Finding{
        "one-pipeline", Severity::warning,
        fmt::format("All {} QPs are on pipeline {}, and the other is idle.", qps[0] + qps[1], qps[0] ? 0 : 1),
        "`rdma resource show qp` names the programs. Have them leave the choice to the driver, or alternate "
        "the mask that they give to ionic_dv_pd_set_udma_mask(3)."};
}

// A program that was refused has usually ended and freed its entries, so only the kernel's log still tells.
bool recently_ran_out_of_entries(const Port& port) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const File log(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (log.fd() < 0) return false;
    lseek(log.fd(), 0, SEEK_DATA);
    char record[8192];
    for (ssize_t size = 0; (size = read(log.fd(), record, sizeof record)) > 0;) {
        const std::string text(record, size);
        // A record begins with its level, its number and its time in microseconds.
        if (contains(text, port.rdma + ": out of page-table entries") &&
            std::stoull(split(text, ',').at(2)) / 1'000'000 + 60 * recent_minutes > uint64_t(now.tv_sec))
            return true;
    }
    return false;
}

MaybeFinding check_page_table(const Port& port, const Resources& resources) {
    if (!resources.page_table_entries) return {};
    const auto [used, total] = *resources.page_table_entries;
    const bool refused = recently_ran_out_of_entries(port);
    if (!refused && used * 100 < total * nearly_full_percent) return {};
    return Finding{
        "page-table", Severity::warning,
        fmt::format("{} of the device's {} page-table entries are in use. {}", used, total,
                    refused ? fmt::format("In the last {} minutes, a program was refused more.", recent_minutes)
                            : "When they run out, registering memory fails with ENOSPC."),
        "Register memory that is in huge pages: one entry then covers 2 MiB and not 4 KiB. `rdma resource "
        "show mr` lists the regions."};
}

MaybeFinding check_srqs(const Port& port, const Probe& probe) {
    const std::string problem = " no shared receive queues, which UCX's rc_verbs transport needs.";
    if (probe["srq"] == "refused")
        return Finding{"no-srq", Severity::warning, "The library " + probe["provider"] + " has" + problem,
                       "Install this project's libionic."};
    if (probe["srq"] != "absent") return {};
    const bool ours = port.driver == our_driver;
    return Finding{
        "no-srq", Severity::warning, (ours ? "The firmware has" : "The driver or the firmware has") + problem,
        fmt::format("{} Until then, run UCX with UCX_TLS=ud_verbs,self,sm.",
                    ours ? "Update the firmware." : "To find out which, run: ionicctl bind " + port.address + ".")};
}

MaybeFinding check_connection_manager() {
    if (exists("/dev/infiniband/rdma_cm")) return {};
    return Finding{"no-rdma-cm", Severity::warning, "/dev/infiniband/rdma_cm is missing, so librdmacm cannot connect.",
                   "On the host, run: modprobe rdma_ucm. Start a container with --device /dev/infiniband."};
}

MaybeFinding check_memlock() {
    rlimit limit{};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= ample_memlock) return {};
    return Finding{
        "memlock", Severity::warning,
        fmt::format("Programs without CAP_IPC_LOCK can register only {} KiB of memory.", limit.rlim_cur >> 10),
        "Put the line '* - memlock unlimited' in /etc/security/limits.d/rdma.conf and log in again. A "
        "service needs LimitMEMLOCK=infinity, and a container --ulimit memlock=-1."};
}

std::vector<MaybeFinding> examine(const Port& port) {
    if (port.rdma.empty()) return {why_no_rdma_device(port)};
    const Resources resources(port);
    std::vector<MaybeFinding> results{check_device_node(port)};
    if (!results.back()) {
        const Probe probe(port);
        results = {check_library(port, probe), check_srqs(port, probe)};
    }
    results.push_back(check_link(port));
    // A link that is down has no GIDs to judge.
    if (!results.back() && !port.netdev.empty()) results.push_back(check_gids(port));
    if (!port.netdev.empty()) results.push_back(check_mtu(port));
    results.insert(results.end(), {check_pipelines(resources), check_page_table(port, resources)});
    return results;
}

}  // namespace

MaybeFinding check_link(const Port& port) {
    if (port.netdev.empty())
        return Finding{"no-netdev", Severity::error,
                       "The port's netdev is in another network namespace, and so are its GIDs.",
                       "Run RDMA programs in that namespace. Start a container with --network host."};
    const Link link = link_of(port);
    if (!link.enabled)
        return Finding{"link-down", Severity::error, port.netdev + " is down.",
                       "Run: ip link set " + port.netdev + " up"};
    if (!link.carrier)
        return Finding{"no-carrier", Severity::error, port.netdev + " has no carrier.",
                       "Check the cable, and the speed and FEC of the switch's port."};
    return {};
}

std::vector<Finding> doctor(const Words& names) {
    if (names.empty() && all_ports().empty())
        return {
            {"no-card", Severity::error, "This machine has no ionic port.",
             "Check that `lspci -d 1dd8:` lists an Ethernet controller. A virtual machine needs it passed through."}};

    std::vector<Finding> findings;
    const auto add = [&](const MaybeFinding& finding, const std::string& address = "") {
        if (finding) findings.emplace_back(*finding).port = address;
    };
    const std::vector<Port> ports = find_ports(names);
    const auto lacks_rdma = [](const Port& port) { return port.rdma.empty(); };
    if (std::ranges::any_of(ports, lacks_rdma)) add(obstacle_to_our_module());
    for (const Port& port : ports)
        for (const MaybeFinding& finding : examine(port)) add(finding, port.address);
    if (!std::ranges::all_of(ports, lacks_rdma)) add(check_connection_manager());
    add(check_memlock());
    return findings;
}

void print(const std::vector<Finding>& findings) {
    if (findings.empty()) fmt::print("No problem found.\n");
    for (const Finding& finding : findings)
        fmt::print("{}{}: {} [{}]\n  {}\n  Fix: {}\n", &finding == findings.data() ? "" : "\n",
                   name_of(finding.severity), finding.port.empty() ? "this machine" : Port(finding.port).name(),
                   finding.id, finding.problem, finding.fix);
}

}  // namespace ionicctl
