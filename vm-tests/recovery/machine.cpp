// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "machine.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <format>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

namespace tests {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

const fs::path driver = "/sys/bus/pci/drivers/ionic_rdma_pci", parameters = "/sys/module/ionic_rdma_pci/parameters";

struct Fd {
    explicit Fd(int fd) : fd(fd) {}
    Fd(const Fd&) = delete;
    Fd& operator=(const Fd&) = delete;
    ~Fd() { close(fd); }

    int fd;
};

json status() { return json::parse(model::command("status")); }

bool readable(int fd, int milliseconds) {
    pollfd wanted{fd, POLLIN};
    return poll(&wanted, 1, milliseconds) == 1;
}

// The guest routes this over the wire.
bool datagram_crosses(unsigned from, unsigned to) {
    const auto attach = [](const Fd& socket, unsigned nic) {
        sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(0xc0000201 + nic)}};
        socklen_t size = sizeof address;
        verbs::check(bind(socket.fd, reinterpret_cast<sockaddr*>(&address), size) ? errno : 0, "bind");
        getsockname(socket.fd, reinterpret_cast<sockaddr*>(&address), &size);
        return address;
    };
    const Fd sender(socket(AF_INET, SOCK_DGRAM, 0)), receiver(socket(AF_INET, SOCK_DGRAM, 0));
    attach(sender, from);
    const sockaddr_in target = attach(receiver, to);
    return sendto(sender.fd, "", 1, 0, reinterpret_cast<const sockaddr*>(&target), sizeof target) == 1 &&
           readable(receiver.fd, 30);
}

int64_t lines_with(const char* file, const char* word) {
    std::ifstream text(file);
    int64_t count = 0;
    for (std::string line; std::getline(text, line);) count += line.find(word) != std::string::npos;
    return count;
}

// Adds up the numbers that follow each first word of a line.
Counts table(const char* file) {
    std::ifstream text(file);
    Counts sums;
    for (std::string line, name; std::getline(text, line);)
        if (int64_t value = 0; std::istringstream(line) >> name >> value) sums[name] += value;
    return sums;
}

void set_waits(unsigned command_ms, unsigned arp_ms) {
    for (const char* name : {"admin_timeout_ms", "command_timeout_ms"})
        verbs::check(write_line(parameters / name, std::to_string(command_ms)), name);
    for (const fs::path folder : {"default", "eth0", "eth1"})
        write_line("/proc/sys/net/ipv4/neigh" / folder / "retrans_time_ms", std::to_string(arp_ms));
}

}  // namespace

unsigned setting(const char* name, unsigned otherwise) {
    const char* text = std::getenv(name);
    return text ? std::stoul(text) : otherwise;
}

void await(const std::string& what, const std::function<bool()>& condition) {
    const auto start = std::chrono::steady_clock::now();
    while (!condition()) {
        const auto waited = std::chrono::steady_clock::now() - start;
        if (waited > 90s) throw std::runtime_error("waited in vain for " + what);
        std::this_thread::sleep_for(2ms + waited / 16);
    }
}

std::string read_line(const fs::path& file) {
    std::string line;
    std::getline(std::ifstream(file), line);
    return line;
}

int write_line(const fs::path& file, const std::string& line) {
    const Fd out(open(file.c_str(), O_WRONLY));
    return out.fd < 0 || write(out.fd, line.data(), line.size()) < 0 ? errno : 0;
}

int64_t model_count(const std::string& pointer) { return status().at(json::json_pointer(pointer)); }

void forgive_late_doorbells() {
    const json violations = status()["violations"];
    for (const json& violation : violations) {
        const bool from_the_kernel = violation["detail"].get<std::string>().find("page 0:") != std::string::npos;
        EXPECT_TRUE(violation["name"] == "express-doorbell" ||
                    (violation["name"] == "doorbell-queue" && !from_the_kernel))
            << violation;
    }
    model::command("forgive");
}

Nic::Nic(unsigned number) : number(number), function(fs::canonical("/sys/class/infiniband/" + device() + "/device")) {}

void Nic::tell(std::string words) const {
    std::ranges::replace(words, '#', char('0' + number));
    model::command(words);
}

int64_t Nic::count(const std::string& pointer) const {
    return model_count(std::format("/nics/{}/{}", number, pointer));
}

std::string Nic::attribute(const std::string& name) const {
    return read_line(function / "infiniband" / device() / name);
}

bool Nic::runs() const {
    const json qps = json::parse(model::command(std::format("qps {}", number)));
    return !qps.empty() && qps[0]["qpn"] == 1 && qps[0]["state"] == "rts" && masters_the_bus();
}

bool Nic::works() const {
    if (attribute("ports/1/state") != "4: ACTIVE" ||
        !attribute("ports/1/gids/1").ends_with(std::format("c000:020{}", number + 1)) || !runs())
        return false;
    try {
        return bool(verbs::open_device(device()));
    } catch (const std::runtime_error&) {
        return false;
    }
}

bool Nic::masters_the_bus() const {
    return std::ifstream(function / "config").seekg(PCI_COMMAND).get() & PCI_COMMAND_MASTER;
}

int Nic::bind() const { return write_line(driver / "bind", function.filename()); }

void Nic::unbind() const { verbs::check(write_line(driver / "unbind", function.filename()), "unbind"); }

void Nic::reset_function() const { verbs::check(write_line(function / "reset", "1"), "reset"); }

int Nic::set_mtu(int mtu) const {
    ifreq request{};
    std::format_to(request.ifr_name, "eth{}", number);
    request.ifr_mtu = mtu;
    return ioctl(Fd(socket(AF_INET, SOCK_DGRAM, 0)).fd, SIOCSIFMTU, &request) ? errno : 0;
}

bool Nic::configure() const {
    return shell(std::format("ip -batch - 2>&1 <<E || true\n"
                             "link set eth{0} mtu {1} up\n"
                             "address replace 192.0.2.{2}/24 dev eth{0} metric {0}\n"
                             "route replace 192.0.2.0/24 dev eth{0} table {3}\nE\n",
                             number, usual_mtu, number + 1, 100 + number))
        .empty();
}

void await_health() try {
    for (const unsigned number : {0U, 1U}) {
        const std::string device = "ionic_" + std::to_string(number);
        await(device + " to work", [&] {
            try {
                return Nic(number).works();
            } catch (const fs::filesystem_error&) {
                return false;
            }
        });
    }
    await("Ethernet", [] { return datagram_crosses(0, 1) && datagram_crosses(1, 0); });
} catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() +
                             shell("echo; ip address; ibv_devinfo -v | grep -E 'hca_id|state|GID'; dmesg | tail"));
}

void await_fatal_event(ibv_context* context) {
    await("a fatal event", [&] {
        ibv_async_event event{};
        if (!readable(context->async_fd, 100) || ibv_get_async_event(context, &event)) return false;
        ibv_ack_async_event(&event);
        return event.event_type == IBV_EVENT_DEVICE_FATAL;
    });
}

Counts ledger() {
    const json nics = status()["nics"];
    write_line("/proc/sys/vm/stat_refresh", "1");
    const Counts pages = table("/proc/vmstat");
    Counts counts{{"pinned pages", pages.at("nr_foll_pin_acquired") - pages.at("nr_foll_pin_released")},
                  {"interrupts", lines_with("/proc/interrupts", "ionic-")},
                  {"mappings", lines_with("/proc/vmallocinfo", "[ionic_rdma_pci]")}};
    for (size_t number = 0; number < nics.size(); ++number) {
        const std::string device = "ionic_" + std::to_string(number);
        for (const auto& [kind, count] : nics[number]["objects"].items())
            counts[std::format("{} {}", device, kind)] = count;
        for (const char* name : {"cmb_total", "cmb_used", "ptes_used", "pipeline0_qps", "pipeline1_qps"})
            std::ifstream("/sys/class/infiniband/" + device + "/" + name) >> counts[std::format("{} {}", device, name)];
    }
    return counts;
}

void await_ledger(const Counts& expected) try {
    await("resources to come back", [&] { return ledger() == expected; });
} catch (const std::runtime_error&) {
    for (const auto& [name, count] : ledger()) EXPECT_EQ(count, expected.at(name)) << name;
    throw;
}

// Shrinking first makes the counts exact.
Counts KernelMemory::slab_objects() {
    write_line("/proc/sys/vm/drop_caches", "2");
    for (const auto& cache : fs::directory_iterator("/sys/kernel/slab"))
        if (!cache.is_symlink()) write_line(cache.path() / "shrink", "1");
    Counts objects = table("/proc/slabinfo");
    std::erase_if(objects, [](const auto& cache) { return !cache.first.starts_with("kmalloc-"); });
    return objects;
}

int64_t KernelMemory::held_kib() {
    write_line("/proc/sys/vm/stat_refresh", "1");
    const int64_t spare_pages = table("/proc/zoneinfo").at("count:");  // on the CPUs' own lists
    // The kernel frees unmapped vmalloc areas and their page tables in batches of thousands. The ledger counts ours.
    const int64_t area_pages = std::stol(read_line("/sys/kernel/slab/vmap_area/slabs"));
    const Counts memory = table("/proc/meminfo");
    int64_t held = memory.at("MemTotal:") - (spare_pages + area_pages) * 4;
    for (const char* name :
         {"MemFree:", "Active:", "Inactive:", "Unevictable:", "SReclaimable:", "KernelStack:", "PageTables:"})
        held -= memory.at(name);
    return held;
}

int64_t KernelMemory::expect_no_leak() const {
    constexpr int64_t stray_objects = 150, stray_kib = 768;
    const Counts objects = slab_objects();
    const int64_t growth = held_kib() - kib_;
    // The debug kernel holds freed memory back, and has kmemleak instead.
    if (fs::exists("/sys/module/kmemleak")) return growth;
    for (const auto& [cache, count] : objects) EXPECT_LT(count - objects_.at(cache), stray_objects) << cache;
    EXPECT_LT(growth, stray_kib);
    return growth;
}

void FaultTest::hurry() { set_waits(100, 20); }

void FaultTest::SetUp() {
    hurry();
    model::command("set seed=" + std::to_string(seed));
    idle = ledger();
}

void FaultTest::TearDown() {
    model::command("restore");
    await_health();
    set_waits(5000, 1000);
    await_ledger(idle);
}

}  // namespace tests
