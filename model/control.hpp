// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The control socket: each line of words gets one line of JSON. docs/model.md lists the commands.
#pragma once

#include <string>

#include "io/stream.hpp"
#include "simulation.hpp"

namespace ionic::model {

std::string run_control_command(Simulation& simulation, const std::string& line);

class ControlSession final : public Stream {
public:
    ControlSession(EventLoop& loop, Fd socket, Simulation& simulation)
        : Stream(loop, std::move(socket)), simulation_(simulation) {}

private:
    size_t consume(Bytes input) override;

    Simulation& simulation_;
};

}  // namespace ionic::model
