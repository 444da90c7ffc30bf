// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The exit statuses of ionicctl(8), and the exception that carries one.
#pragma once

#include <stdexcept>
#include <string>

namespace ionicctl {

enum class Exit { success, failed, usage, refused, no_port };

struct Failure : std::runtime_error {
    explicit Failure(const std::string& message, Exit status = Exit::failed) : runtime_error(message), status(status) {}
    Exit status;
};

}  // namespace ionicctl
