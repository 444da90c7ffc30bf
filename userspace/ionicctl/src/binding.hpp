// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// `bind` and `unbind`: moving ports between the in-tree driver and ours.
#pragma once

#include "port.hpp"

namespace ionicctl {

struct MoveOptions {
    bool force = false, persist = false;
};

struct Move {
    Port port;  // as it is afterwards
    std::string old_driver;
    bool persistent = false;
    std::string error{};
};

// Whether every boot gives the port to our driver.
[[nodiscard]] bool is_persistent(const Port& port);

// They throw if they refuse any of the ports, before they move one. They stop after a move that fails.
[[nodiscard]] std::vector<Move> bind(const std::vector<Port>& ports, MoveOptions options);
[[nodiscard]] std::vector<Move> unbind(const std::vector<Port>& ports, MoveOptions options);

void print(const std::vector<Move>& moves);

}  // namespace ionicctl
