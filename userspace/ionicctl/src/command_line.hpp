// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "binding.hpp"

namespace ionicctl {

struct Request {
    std::string command;  // empty if all that was asked for, such as --help, has been done
    Words ports;
    bool json = false;
    MoveOptions move;
    unsigned rounds = 20, count = 0;
    double interval = 1;
};

// Throws for bad arguments, by which time it has set `json`.
void parse(int argc, char** argv, Request& request);

}  // namespace ionicctl
