// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "modules.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "port.hpp"

namespace ionicctl {
namespace {

// By their paths, since neither udev nor an ordinary user has sbin on the search path.
constexpr const char* modprobe_path = "/sbin/modprobe";
constexpr const char* modinfo_path = "/sbin/modinfo";

// Secure Boot turns lockdown on, whose file puts the level in brackets.
bool signatures_are_required() {
    const std::string lockdown = read_text("/sys/kernel/security/lockdown");
    return read_text("/sys/module/module/parameters/sig_enforce") == "Y" ||
           (!lockdown.empty() && !contains(lockdown, "[none]"));
}

// Only root sees the kernel's keys.
bool is_known_to_be_foreign(const std::string& signer) {
    return geteuid() == 0 && !contains(read_text("/proc/keys"), signer);
}

}  // namespace

bool driver_is_loaded(const std::string& name) { return exists("/sys/bus/pci/drivers/" + name); }

bool module_is_installed(const std::string& name) { return run({modinfo_path, "-n", name}).succeeded(); }

Outcome modprobe(Words arguments) {
    arguments.insert(arguments.begin(), modprobe_path);
    return run(arguments);
}

std::optional<Finding> obstacle_to_our_module() {
    if (driver_is_loaded(our_driver)) return {};
    const Outcome signer = run({modinfo_path, "-F", "signer", our_driver});
    const std::string release = read_text("/proc/sys/kernel/osrelease");
    // A container sees the host's ports, but not its modules.
    if (signer.status == not_started || !exists("/lib/modules/" + release)) return {};
    if (!signer.succeeded())
        return Finding{
            "module-missing", Severity::error,
            fmt::format("The module {} is not installed for Linux {} ({}).", our_driver, release, signer.complaint()),
            fmt::format("Install ionic-rdma-dkms, and run: apt install linux-headers-{} && dkms autoinstall", release)};
    if (!signatures_are_required() || !(signer.output.empty() || is_known_to_be_foreign(signer.output))) return {};
    return Finding{
        "secure-boot", Severity::error,
        fmt::format("The kernel loads only modules that a trusted key has signed, as under Secure Boot, and {} is {}.",
                    our_driver,
                    signer.output.empty() ? "unsigned" : "signed by '" + signer.output + "', which is not enrolled"),
        fmt::format("{}Run: mokutil --import /var/lib/dkms/mok.pub, then reboot and confirm the key at the console.",
                    signer.output.empty() ? "Have DKMS build the module, which signs it. " : "")};
}

}  // namespace ionicctl
