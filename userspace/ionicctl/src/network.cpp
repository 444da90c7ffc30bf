// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "network.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netlink/route/addr.h>
#include <netlink/route/route.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "failure.hpp"

namespace ionicctl {
namespace {

// What Linux sets aside for RoCE's headers when it derives the path MTU.
constexpr uint64_t roce_headers = 96, smallest_path_mtu = 256;

// One of the kernel's tables, as it is now.
template <class Entry>
class Table {
public:
    explicit Table(int (*fill)(nl_sock*, nl_cache**)) {
        const std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket(nl_socket_alloc(), nl_socket_free);
        int error = socket ? nl_connect(socket.get(), NETLINK_ROUTE) : -NLE_NOMEM;
        if (!error) error = fill(socket.get(), &cache_);
        if (error) throw Failure(fmt::format("asking the kernel for addresses and routes: {}", nl_geterror(error)));
        for (nl_object* entry = nl_cache_get_first(cache_); entry; entry = nl_cache_get_next(entry))
            entries_.push_back(reinterpret_cast<Entry*>(entry));
    }
    Table(const Table&) = delete;
    Table& operator=(const Table&) = delete;
    ~Table() { nl_cache_free(cache_); }

    [[nodiscard]] auto begin() const { return entries_.begin(); }
    [[nodiscard]] auto end() const { return entries_.end(); }

private:
    nl_cache* cache_ = nullptr;
    std::vector<Entry*> entries_;
};

int all_routes(nl_sock* socket, nl_cache** cache) { return rtnl_route_alloc_cache(socket, AF_UNSPEC, 0, cache); }

std::string text_of(nl_addr* address) {
    char text[INET6_ADDRSTRLEN + sizeof "/128"];
    return nl_addr_get_prefixlen(address) ? nl_addr2str(address, text, sizeof text) : "default";
}

std::string text_of(int family, const void* bytes) {
    char text[INET6_ADDRSTRLEN];
    return inet_ntop(family, bytes, text, sizeof text) ? text : "";
}

// The table has a GID made from the MAC address even if the netdev has no such address.
bool can_send_from(const Table<rtnl_addr>& addresses, const Gid& gid) {
    const int index = int(if_nametoindex(gid.netdev.c_str()));
    return std::ranges::any_of(addresses, [&](rtnl_addr* address) {
        return rtnl_addr_get_ifindex(address) == index && !(rtnl_addr_get_flags(address) & IFA_F_TENTATIVE) &&
               text_of(rtnl_addr_get_family(address), nl_addr_get_binary_addr(rtnl_addr_get_local(address))) ==
                   gid.address;
    });
}

std::optional<Gid> read_gid(const Port& port, unsigned index) {
    const auto read = [&](const char* table) {
        return read_text(port.rdma_file(fmt::format("ports/1/{}/{}", table, index)));
    };
    in6_addr raw{};
    if (read("gid_attrs/types") != "RoCE v2" || inet_pton(AF_INET6, read("gids").c_str(), &raw) != 1) return {};
    const std::string netdev = read("gid_attrs/ndevs");
    if (IN6_IS_ADDR_V4MAPPED(&raw)) return Gid{index, text_of(AF_INET, &raw.s6_addr32[3]), netdev, Reach::ipv4};
    return Gid{index, text_of(AF_INET6, &raw), netdev, IN6_IS_ADDR_LINKLOCAL(&raw) ? Reach::link_local : Reach::ipv6};
}

bool leaves_through(rtnl_route* route, int index) {
    for (int hop = 0; hop < rtnl_route_get_nnexthops(route); ++hop)
        if (rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(route, hop)) == index) return true;
    return false;
}

}  // namespace

uint64_t Link::path_mtu() const {
    return std::bit_floor(
        std::clamp(mtu.value_or(0), smallest_path_mtu + roce_headers, largest_path_mtu + roce_headers) - roce_headers);
}

Link link_of(const Port& port) {
    const auto read = [&](const char* name) { return read_number(port.netdev_file(name)); };
    const bool carrier = read("carrier") == 1;
    return {(read("flags").value_or(0) & IFF_UP) != 0, carrier, carrier ? read("speed") : std::nullopt, read("mtu")};
}

std::string firmware_of(const Port& port) {
    if (!port.rdma.empty()) return read_text(port.rdma_file("fw_ver"));
    ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
    ifreq request{};
    port.netdev.copy(request.ifr_name, sizeof request.ifr_name - 1);
    request.ifr_data = reinterpret_cast<char*>(&driver);
    ioctl(File(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).fd(), SIOCETHTOOL, &request);
    return {driver.fw_version, strnlen(driver.fw_version, sizeof driver.fw_version)};
}

std::vector<Gid> usable_gids(const Port& port) {
    std::vector<Gid> gids;
    const Table<rtnl_addr> addresses(rtnl_addr_alloc_cache);
    const size_t slots = list_folder(port.rdma_file("ports/1/gids")).size();
    for (unsigned index = 0; index < slots; ++index)
        if (const auto gid = read_gid(port, index); gid && can_send_from(addresses, *gid)) gids.push_back(*gid);
    // An IPv4 address that the machine gave itself reaches no further than a link-local one.
    const auto rank = [](const Gid& gid) {
        return gid.address.starts_with("169.254.") ? Reach::link_local : gid.reach;
    };
    if (!gids.empty()) std::ranges::min_element(gids, {}, rank)->best = true;
    return gids;
}

Words network_uses(const Port& port) {
    if (!exists(port.pci_file("net"))) return {};
    const int index = int(if_nametoindex(port.netdev.c_str()));
    if (!index || read_number(port.netdev_file("ifindex")) != index) return {"a netdev in another network namespace"};

    Words uses;
    for (rtnl_addr* address : Table<rtnl_addr>(rtnl_addr_alloc_cache)) {
        const bool automatic =
            rtnl_addr_get_family(address) == AF_INET6 && rtnl_addr_get_scope(address) == RT_SCOPE_LINK;
        if (rtnl_addr_get_ifindex(address) == index && !automatic)
            uses.push_back("address " + text_of(rtnl_addr_get_local(address)));
    }
    for (rtnl_route* route : Table<rtnl_route>(all_routes))
        if (rtnl_route_get_protocol(route) != RTPROT_KERNEL && leaves_through(route, index))
            uses.push_back("route " + text_of(rtnl_route_get_dst(route)));
    // VLANs, bonds and bridges have their addresses elsewhere.
    const std::string upper = "upper_";
    for (const std::string& name : list_folder(port.netdev_file("")))
        if (name.starts_with(upper)) uses.push_back("upper device " + name.substr(upper.size()));
    return uses;
}

}  // namespace ionicctl
