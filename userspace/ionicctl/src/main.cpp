// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// ionicctl links neither libibverbs nor libionic, since it must run when they are what is broken.
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "command_line.hpp"
#include "doctor.hpp"
#include "json.hpp"

namespace ionicctl {
namespace {

// Returns whether all is well.
bool perform(const Request& request) {
    const auto show = [&](const auto& result) { request.json ? print_json(result) : print(result); };
    const std::string& command = request.command;
    if (command == "status") show(status(find_ports(request.ports)));
    if (command == "top") top(find_ports(request.ports), request.interval, request.count, show);
    if (command == "doctor") {
        const auto findings = doctor(request.ports);
        show(findings);
        return findings.empty();
    }
    if (command == "bind" || command == "unbind") {
        const auto moves = (command == "bind" ? bind : unbind)(find_ports(request.ports), request.move);
        show(moves);
        return moves.back().error.empty();
    }
    if (command == "selftest") {
        std::vector<Trial> trials;
        bool passed = true;
        selftest(request.ports, request.rounds, [&](const Trial& trial) {
            passed = passed && !trial.failed();
            request.json ? trials.push_back(trial) : print(trial);
        });
        if (request.json)
            print_json(trials);
        else
            std::puts(passed ? "Passed." : "FAILED.");
        return passed;
    }
    return true;
}

Exit complain(const Request& request, const Failure& failure) {
    if (request.json)
        print_json(failure);
    else
        std::fprintf(stderr, "ionicctl: %s\n", failure.what());
    return failure.status;
}

}  // namespace
}  // namespace ionicctl

int main(int argc, char** argv) {
    using namespace ionicctl;
    // `top` and `selftest` report as they go, into a pipe too.
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    // Whoever started us may have ignored it, which would lose our children's statuses.
    std::signal(SIGCHLD, SIG_DFL);
    Request request;
    try {
        parse(argc, argv, request);
        const bool well = perform(request);
        if (std::fflush(stdout) != 0 || std::ferror(stdout)) std::fputs("ionicctl: cannot write the output\n", stderr);
        return int(well && !std::ferror(stdout) ? Exit::success : Exit::failed);
    } catch (const Failure& failure) {
        return int(complain(request, failure));
    } catch (const std::exception& error) {
        return int(complain(request, Failure(error.what())));
    }
}
