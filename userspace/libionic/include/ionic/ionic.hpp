// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// libionic's C++ API. docs/cpp-api.md is its reference.
#pragma once

#include "command_list.hpp"
#include "submission.hpp"
