// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The model's options as users write them, at start-up and on the control socket.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/options.hpp"

namespace ionic::model {

struct CommandLine {
    Options options;
    std::vector<std::string> nics, listen, connect, taps;
    std::string control, pcap;
    unsigned first_nic = 0;
};

// The exit status instead, after printing help or an error.
std::variant<CommandLine, int> parse_command_line(int argc, const char* const* argv);

// Applies each NAME=VALUE, or none and throws std::runtime_error. Returns whether the seed was among them.
bool change_options(Options& options, std::span<const std::string> assignments, size_t nics);

}  // namespace ionic::model
