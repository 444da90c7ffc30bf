// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "binding.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "failure.hpp"
#include "modules.hpp"
#include "network.hpp"

namespace ionicctl {
namespace {

// The name of a driver that does not exist.
constexpr const char* nobody = "none";

std::string name_of(const std::string& driver) { return driver.empty() ? "no driver" : driver; }

// While it lasts, only the named driver can take the port.
class Reservation {
public:
    Reservation(const Port& port, const std::string& driver)
        : file_(port.pci_file("driver_override")), before_(read_text(file_)) {
        if (before_ == "(null)") before_.clear();
        write_attribute(file_, driver);
    }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() {
        try {
            write_attribute(file_, before_);
        } catch (const std::exception& error) {
            std::fprintf(stderr, "ionicctl: %s\n", error.what());
        }
    }
    // The port has moved, so an earlier reservation is out of date.
    void drop_earlier() { before_.clear(); }

private:
    std::string file_, before_;
};

void hand_over(const Port& port, const std::string& driver) {
    Reservation reservation(port, driver.empty() ? nobody : driver);
    const auto holder = [&] { return Port(port.address).driver; };
    if (holder() != driver && !holder().empty()) write_attribute(port.pci_file("driver/unbind"), port.address);
    try {
        if (holder() != driver) write_attribute("/sys/bus/pci/drivers/" + driver + "/bind", port.address);
    } catch (const Failure&) {
        // A driver that was loading just then has taken the port by itself.
        if (holder() != driver) throw;
    }
    if (driver != port.driver) reservation.drop_earlier();
}

void move_or_put_back(const Port& port, const std::string& driver) {
    try {
        hand_over(port, driver);
    } catch (const Failure& failure) {
        std::string fate = "The port is back with " + name_of(port.driver);
        try {
            hand_over(port, port.driver);
        } catch (const Failure& second) {
            fate = fmt::format("{} did not take it back ({})", port.driver, second.what());
        }
        throw Failure(
            fmt::format("{} did not take the port ({}); dmesg may say why. {}", name_of(driver), failure.what(), fate));
    }
}

void load_our_driver() {
    if (!driver_is_loaded(our_driver)) {
        if (const Outcome loading = modprobe({our_driver, "take_unbound=0"}); !loading.succeeded()) {
            const auto obstacle = obstacle_to_our_module();
            throw Failure(obstacle ? obstacle->problem + " " + obstacle->fix : loading.complaint());
        }
    }
    // These make the device nodes. Kernel consumers do without, and `doctor` reports a lack.
    modprobe({"-a", "ib_uverbs", "rdma_ucm"});
}

void load_in_tree_driver() {
    if (driver_is_loaded(in_tree_driver)) return;
    // It would take every port that has no driver.
    std::list<Reservation> spared;
    for (const Port& port : all_ports())
        if (port.driver.empty()) spared.emplace_back(port, nobody);
    if (const Outcome loading = modprobe({in_tree_driver}); !loading.succeeded()) throw Failure(loading.complaint());
}

Words uses_of(const Port& port) {
    Words uses = network_uses(port);
    if (read_number(port.pci_file("sriov_numvfs")).value_or(0)) uses.emplace_back("virtual functions");
    if (!port.driver.empty() && port.driver != our_driver && port.driver != in_tree_driver)
        uses.push_back("the driver " + port.driver);
    return uses;
}

void refuse_if_used(const Port& port) {
    constexpr size_t most_shown = 6;
    Words uses = uses_of(port);
    if (uses.empty()) return;
    if (const size_t count = uses.size(); count > most_shown) {
        uses.resize(most_shown);
        uses.push_back(fmt::format("and {} more", count - most_shown));
    }
    throw Failure(
        fmt::format("{} is in use, and moving it would lose: {}. Nothing was changed; --force moves it anyway",
                    port.netdev.empty() ? port.address : port.netdev, joined(uses, ", ")),
        Exit::refused);
}

// Ahead of 80-drivers.rules, which loads the in-tree driver.
std::string rule_path(const Port& port) { return "/etc/udev/rules.d/70-ionicctl-" + port.address + ".rules"; }

// udev holds a netdev's events back until its function's are done, so nothing has given it addresses by then.
std::string rule_for(const Port& port) {
    const std::string program = own_path();
    if (program.find_first_of("'\"\\$%\n") != std::string::npos)
        throw Failure("a udev rule cannot name " + program + "; install ionicctl under a plainer path");
    return fmt::format(R"(# Written by `ionicctl bind --persist`; `ionicctl unbind --persist {0}` removes it.
ACTION=="add", SUBSYSTEM=="pci", KERNEL=="{0}", RUN+="'{1}' bind {0}"
)",
                       port.address, program);
}

// Being interrupted between two drivers would leave the port with none.
class Uninterrupted {
public:
    Uninterrupted() {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before_);
    }
    Uninterrupted(const Uninterrupted&) = delete;
    Uninterrupted& operator=(const Uninterrupted&) = delete;
    ~Uninterrupted() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

std::vector<Move> move_all(std::vector<Port> ports, const std::string& driver, MoveOptions options) {
    if (geteuid() != 0) throw Failure("only root can move a port");
    // One run at a time, since each changes and restores reservations.
    const File lock(open("/sys/bus/pci/drivers_probe", O_WRONLY | O_CLOEXEC));
    if (flock(lock.fd(), LOCK_EX) != 0) throw Failure("/sys is not writable; in a container, run this on the host");
    for (Port& port : ports) {
        port = Port(port.address);
        if (port.driver != driver && !options.force) refuse_if_used(port);
    }

    if (driver == our_driver) load_our_driver();
    const Uninterrupted uninterrupted;
    if (driver == in_tree_driver) load_in_tree_driver();
    std::vector<Move> moves;
    for (const Port& port : ports) {
        std::string error;
        try {
            if (port.driver != driver) move_or_put_back(port, driver);
            if (options.persist && driver == our_driver) replace_file(rule_path(port), rule_for(port));
            if (options.persist && driver != our_driver) remove_file(rule_path(port));
        } catch (const Failure& failure) {
            error = failure.what();
        }
        moves.push_back({Port(port.address), port.driver, is_persistent(port), error});
        if (!error.empty()) break;
    }
    return moves;
}

}  // namespace

bool is_persistent(const Port& port) { return exists(rule_path(port)); }

std::vector<Move> bind(const std::vector<Port>& ports, MoveOptions options) {
    return move_all(ports, our_driver, options);
}

std::vector<Move> unbind(const std::vector<Port>& ports, MoveOptions options) {
    const bool available = driver_is_loaded(in_tree_driver) || module_is_installed(in_tree_driver);
    return move_all(ports, available ? in_tree_driver : "", options);
}

void print(const std::vector<Move>& moves) {
    for (const auto& [port, old_driver, persistent, error] : moves) {
        if (port.driver != old_driver)
            fmt::print("{}: moved from {} to {}\n", port.address, name_of(old_driver), name_of(port.driver));
        else if (error.empty())
            fmt::print("{}: already has {}\n", port.address, name_of(port.driver));
        if (!error.empty()) {
            fmt::print(stderr, "ionicctl: {}: {}\n", port.address, error);
            continue;
        }
        if (!port.rdma.empty()) fmt::print("  Its RDMA device is {}.\n", port.rdma);
        if (!port.netdev.empty())
            fmt::print("  Its netdev is {}, and the link is {}.\n", port.netdev, link_of(port).state());
        if (port.driver == our_driver)
            fmt::print("  This holds {}.\n", persistent ? "for every boot" : "until the next boot; see --persist");
        else if (persistent)
            fmt::print("  The next boot gives it to {} again; see --persist.\n", our_driver);
    }
}

}  // namespace ionicctl
