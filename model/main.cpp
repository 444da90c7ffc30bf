// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <sys/signalfd.h>

#include <csignal>
#include <iostream>

#include "command_line.hpp"
#include "control.hpp"
#include "io/socket.hpp"
#include "vfio/session.hpp"
#include "wire/attachments.hpp"

namespace ionic::model {
namespace {

constexpr int violation_status = 3;

Fd stop_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    return Fd(checked(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd"));
}

int serve(const CommandLine& line) {
    Simulation simulation(line.options, line.first_nic, line.nics.size(), stderr);
    EventLoop loop(simulation.scheduler);
    Wire& wire = simulation.wire;
    bool stopping = false;
    const Fd signals = stop_signals();
    loop.watch(signals, [&] { stopping = true; });

    if (!line.pcap.empty()) capture(wire, line.pcap);
    std::list<TapPort> taps;
    std::list<SocketPort> peers;
    std::list<Listener> listeners;
    for (const auto& name : line.taps) taps.emplace_back(loop, wire, name);
    for (const auto& address : line.connect) peers.emplace_back(loop, wire, connect_to(address));
    for (const auto& address : line.listen)
        listeners.emplace_back(loop, address,
                               [&](Fd socket) { return std::make_unique<SocketPort>(loop, wire, std::move(socket)); });
    for (size_t i = 0; i < line.nics.size(); ++i)
        listeners.emplace_back(loop, line.nics[i], [&, &nic = simulation.nics[i]](Fd socket) {
            return vfio::Session::serves(nic) ? nullptr : std::make_unique<vfio::Session>(loop, std::move(socket), nic);
        });
    // Last, so that this socket's presence says that the model is ready.
    if (!line.control.empty())
        listeners.emplace_back(loop, line.control, [&](Fd socket) {
            return std::make_unique<ControlSession>(loop, std::move(socket), simulation);
        });

    while (!stopping) loop.run_once();
    return simulation.violations.count() ? violation_status : 0;
}

}  // namespace
}  // namespace ionic::model

int main(int argc, char** argv) try {
    const auto parsed = ionic::model::parse_command_line(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    return ionic::model::serve(std::get<ionic::model::CommandLine>(parsed));
} catch (const std::exception& error) {
    std::cerr << "ionic-model: " << error.what() << '\n';
    return 1;
}
