// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "library.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "ionic-abi.h"

namespace ionicctl {
namespace {

// rdma-core and AMD name their files libNAME.so.1.MINOR.RELEASE.PATCH.
std::string release_of(const std::string& library) {
    const Words parts = split(library.substr(library.rfind('/') + 1), '.');
    return parts.size() >= 6 ? parts[4] : "";
}

std::string line_with(const std::string& text, const std::string& first, const std::string& second) {
    for (const std::string& line : split(text, '\n'))
        if (contains(line, first) && contains(line, second)) return line;
    return "";
}

// Providers in the folders where libibverbs looks, whichever libibverbs they are for.
Words installed_providers(const std::string& libibverbs) {
    const std::string beside = libibverbs.substr(0, libibverbs.rfind('/'));
    const char* search_path = getenv("LD_LIBRARY_PATH");
    Words folders = split(search_path ? search_path : "", ':'), found;
    folders.insert(folders.end(), {beside + "/libibverbs", beside, "/usr/local/lib"});
    for (const std::string& folder : folders)
        for (const std::string& name : list_folder(folder))
            if (std::string path = fmt::format("{}/{}", folder, name);
                name.starts_with("libionic-rdmav") && exists(path))
                found.push_back(std::move(path));
    return found;
}

Finding wrong_release(const Probe& probe, const std::string& evidence, Severity severity = Severity::error) {
    return {"library-release", severity, "The ionic library was built for another libibverbs: " + evidence + ".",
            fmt::format("Install the libionic that was built for rdma-core {}. In a container, install it in the image "
                        "instead of mounting the host's.",
                        release_of(probe["libibverbs"]))};
}

// libibverbs did not list the device. Its warnings are all that it tells about why.
Finding why_unlisted(const Port& port, const Probe& probe) {
    const auto abi = read_number(port.pci_file("infiniband_verbs/" + port.verbs + "/abi_version"));
    if (abi && abi != IONIC_ABI_VERSION && abi != IONIC_VENDOR_ABI_VERSION)
        return {
            "library-abi", Severity::error,
            fmt::format("The driver has ABI {}, which neither this library nor ours accepts.", *abi),
            "Install the library that came with that driver. Or, for our driver, run: ionicctl bind " + port.address};

    const std::string& warnings = probe.outcome.errors;
    if (const std::string line = line_with(warnings, "does not support the kernel ABI", port.rdma); !line.empty())
        return {"library-abi", Severity::error, "The ionic library refuses the kernel's ABI number: " + line + ".",
                "Install this project's libionic, which accepts ABI 1 and 4, where the program runs: in a container, "
                "in its image."};

    const std::string failure = line_with(warnings, "couldn't load driver", "libionic");
    if (contains(failure, "IBVERBS_") || contains(failure, "undefined symbol")) return wrong_release(probe, failure);
    const Words providers = installed_providers(probe["libibverbs"]);
    const auto is_the_wanted = [&](const std::string& path) {
        return contains(failure, path.substr(path.rfind('/') + 1));
    };
    if (!failure.empty() && !providers.empty() && std::ranges::none_of(providers, is_the_wanted))
        return wrong_release(probe, fmt::format("there is {}, but {}", joined(providers, " and "), failure));
    return {"library-missing", Severity::error,
            fmt::format("libibverbs has no provider for {}{}{}.", port.rdma, failure.empty() ? "" : ": ", failure),
            fmt::format("Install this project's libionic for rdma-core {}, and check that a file in /etc/libibverbs.d "
                        "has the line 'driver ionic'.",
                        release_of(probe["libibverbs"]))};
}

}  // namespace

Probe::Probe(const Port& port) : outcome(run({helper_path("probe"), port.rdma})) {
    for (const std::string& line : split(outcome.output, '\n'))
        if (const Words fields = split(line, '\t'); fields.size() == 2) facts[fields[0]] = fields[1];
}

std::string Probe::operator[](const std::string& name) const { return facts.contains(name) ? facts.at(name) : ""; }

std::optional<Finding> check_device_node(const Port& port) {
    if (port.verbs.empty())
        return Finding{"device-node", Severity::error,
                       "Programs cannot open the device, because ib_uverbs is not loaded.",
                       "On the host, run: modprobe ib_uverbs"};

    const std::string node = "/dev/infiniband/" + port.verbs;
    const Words number = split(read_text(port.pci_file("infiniband_verbs/" + port.verbs + "/dev")), ':');
    struct stat file{};
    if (stat(node.c_str(), &file) != 0 || !S_ISCHR(file.st_mode) ||
        number != Words{std::to_string(major(file.st_rdev)), std::to_string(minor(file.st_rdev))})
        return Finding{"device-node", Severity::error, node + " is missing, or is not this device's node.",
                       fmt::format("Start a container with --device /dev/infiniband. On a host, run: mkdir -p "
                                   "/dev/infiniband && rm -f {0} && mknod -m 666 {0} c {1}",
                                   node, joined(number, " "))};
    if (const File opened(open(node.c_str(), O_RDWR | O_CLOEXEC));
        opened.fd() < 0 && (errno == EACCES || errno == EPERM))
        return Finding{"device-access", Severity::error, "This user may not open " + node + ".",
                       fmt::format("Start a container with --device /dev/infiniband. On a host, install rdma-core for "
                                   "its udev rules, or run: chmod 666 {}",
                                   node)};
    return {};
}

std::optional<Finding> check_library(const Port& port, const Probe& probe) {
    const Outcome& outcome = probe.outcome;
    if (probe["libibverbs"].empty() && !outcome.signal)
        return Finding{"library-missing", Severity::error, "Verbs programs do not start: " + outcome.complaint() + ".",
                       "Run: apt install libibverbs1, and install this project's libionic."};
    if (outcome.signal && outcome.signal != SIGALRM)
        return wrong_release(probe, "a program that opens the device is " + outcome.complaint());
    if (probe["listed"] == "no") return why_unlisted(port, probe);

    // Releases that share a private ABI number still differ in their private calls.
    const std::string built_for = release_of(probe["provider"]), installed = release_of(probe["libibverbs"]);
    if (!built_for.empty() && !installed.empty() && built_for != installed)
        return wrong_release(
            probe, fmt::format("{} is for rdma-core {}, and this is {}", probe["provider"], built_for, installed),
            outcome.succeeded() ? Severity::warning : Severity::error);
    if (!outcome.succeeded())
        return Finding{"open-failed", Severity::error,
                       fmt::format("A program cannot use {}: {}.", port.rdma,
                                   outcome.signal ? "it does not answer" : outcome.complaint()),
                       "Look for the cause in dmesg, and check that libionic was built for this libibverbs."};
    return {};
}

}  // namespace ionicctl
