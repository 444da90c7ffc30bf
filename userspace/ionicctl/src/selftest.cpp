// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "selftest.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "doctor.hpp"
#include "failure.hpp"
#include "library.hpp"
#include "network.hpp"

namespace ionicctl {
namespace {

struct Subject {
    Port port;
    unsigned gid_index, pipelines;
};

void insist_on_none(const Port& port, const std::optional<Finding>& finding) {
    if (finding) throw Failure(fmt::format("cannot test {}: {} {}", port.name(), finding->problem, finding->fix));
}

// A link that was just set up needs some seconds to train, and to check its link-local address.
unsigned await_gid(const Port& port) {
    constexpr int tenths_of_a_second = 100;
    for (int waited = 0; link_of(port).enabled && waited < tenths_of_a_second; ++waited) {
        if (link_of(port).carrier)
            for (const Gid& gid : usable_gids(port))
                if (gid.best) return gid.index;
        usleep(100'000);
    }
    insist_on_none(port, check_link(port));
    throw Failure(
        fmt::format("cannot test {}: it has no usable GID. Any address will do: ip address add 192.0.2.1/32 dev {}",
                    port.rdma, port.netdev));
}

unsigned count_pipelines(const Port& port) {
    const Outcome answer = run({helper_path("selftest"), port.rdma});
    if (answer.succeeded()) return std::stoul(answer.output);
    insist_on_none(port, check_library(port, Probe(port)));
    const bool unlinked = answer.status == not_started || contains(answer.errors, "IONIC_");
    throw Failure(fmt::format("cannot test {}: {}{}", port.rdma,
                              unlinked ? "the test needs this project's libionic, and found another or none: " : "",
                              answer.complaint()));
}

Subject prepare(const Port& port) {
    if (port.rdma.empty())
        throw Failure(fmt::format("cannot test {}: it has no RDMA device; `ionicctl doctor` says why", port.address));
    insist_on_none(port, check_device_node(port));
    const unsigned pipelines = count_pipelines(port);
    return {port, await_gid(port), pipelines};
}

Trial run_trial(const Subject& subject, unsigned pipeline, const char* placement, unsigned rounds) {
    const Outcome outcome = run({helper_path("selftest"), subject.port.rdma, std::to_string(pipeline), placement,
                                 std::to_string(subject.gid_index), std::to_string(rounds)});
    Trial trial{subject.port, pipeline, placement, {}};
    for (const std::string& line : split(outcome.output, '\n')) {
        Words fields = split(line, '\t');
        fields.resize(3);
        trial.checks.push_back({fields[0], fields[1], fields[2]});
    }
    if (!outcome.succeeded()) trial.checks.push_back({"run", "fail", outcome.complaint()});
    return trial;
}

}  // namespace

bool Trial::failed() const {
    return std::ranges::any_of(checks, [](const Check& check) { return check.result != "pass"; });
}

void selftest(const Words& names, unsigned rounds, const std::function<void(const Trial&)>& report) {
    std::vector<Port> ports = find_ports(names);
    // Ports that serve only Ethernet are left out, unless there is nothing else.
    const auto lacks_rdma = [](const Port& port) { return port.rdma.empty(); };
    if (names.empty() && !std::ranges::all_of(ports, lacks_rdma)) std::erase_if(ports, lacks_rdma);

    std::vector<Subject> subjects;
    subjects.reserve(ports.size());
    for (const Port& port : ports) subjects.push_back(prepare(port));
    for (const Subject& subject : subjects)
        for (const char* placement : {"host", "cmb", "express"})
            for (unsigned pipeline = 0; pipeline < subject.pipelines; ++pipeline)
                report(run_trial(subject, pipeline, placement, rounds));
}

void print(const Trial& trial) {
    Words results;
    for (const Check& check : trial.checks)
        results.push_back(check.name + (check.result == "pass" ? " ok" : " FAILED"));
    fmt::print("{}  pipeline {}  {:<7}  {}\n", trial.port.rdma, trial.pipeline, trial.placement,
               results.empty() ? "skipped: not offered, or no room" : joined(results, ", "));
    for (const Check& check : trial.checks)
        if (!check.detail.empty()) fmt::print("    {}: {}\n", check.name, check.detail);
}

}  // namespace ionicctl
