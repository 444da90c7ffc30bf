// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "command_line.hpp"

#include <CLI/CLI.hpp>

#include "failure.hpp"

namespace ionicctl {

void parse(int argc, char** argv, Request& request) {
    CLI::App app("Shows, diagnoses, binds and tests the ports of AMD Pensando ionic NICs.", "ionicctl");
    app.footer(
        "A PORT is a PCI address, a netdev or an RDMA device.\n"
        "Exit status: 0 fine, 1 failed or found a problem, 2 bad arguments, 3 port in use, 4 no such port.");
    app.set_version_flag("--version", "ionicctl " VERSION);
    app.ignore_case()->require_subcommand(0, 1);
    constexpr const char* json_help = "Print JSON";
    app.add_flag("--json", json_help);

    const auto add = [&](const char* name, const char* summary, bool needs_port = false) {
        CLI::App* command = app.add_subcommand(name, summary);
        command->add_option("PORT", request.ports, needs_port ? "The ports to move" : "The ports (default: all)")
            ->required(needs_port)
            ->type_name("");
        command->add_flag("--json", json_help);
        command->callback([&request, name] { request.command = name; });
        return command;
    };
    const auto add_move = [&](const char* name, const char* summary) {
        CLI::App* command = add(name, summary, true);
        command->add_flag("-f,--force", request.move.force, "Move it even if it has addresses or routes");
        command->add_flag("-p,--persist", request.move.persist, "For every boot, too");
    };
    add("status", "Show each port's driver, firmware, link, resources and GIDs");
    add("doctor", "Find what is wrong, and say how to fix it");
    add_move("bind", "Give ports to the driver ionic_rdma_pci");
    add_move("unbind", "Give ports back to the in-tree driver ionic");
    add("selftest", "Move checked data on each pipeline and queue placement")
        ->add_option("-r,--rounds", request.rounds, "How often to repeat each check")
        ->check(CLI::Range(1, 1'000'000))
        ->capture_default_str();
    CLI::App* top = add("top", "Watch rates, retransmissions and errors");
    constexpr double shortest = 0.1, longest = 3600;
    top->add_option("-i,--interval", request.interval, "Seconds between updates")
        ->check(CLI::Range(shortest, longest))
        ->capture_default_str();
    top->add_option("-n,--count", request.count, "Stop after this many updates")->check(CLI::Range(1, 1'000'000'000));

    request.json = std::find(argv + 1, argv + argc, std::string_view("--json")) != argv + argc;
    const auto bad_usage = [](const std::string& why) { return Failure(why + "; see `ionicctl --help`", Exit::usage); };
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& answer) {
        app.exit(answer);
        request.command.clear();
        return;
    } catch (const CLI::ParseError& error) {
        throw bad_usage(error.what());
    }
    if (request.command.empty()) throw bad_usage("name a command: status, doctor, bind, unbind, selftest or top");
    if (std::isnan(request.interval)) throw bad_usage("--interval must be a number");
}

}  // namespace ionicctl
