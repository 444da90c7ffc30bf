// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <string>
#include <system_error>

// Runs a shell command, which must succeed, and returns its output.
inline std::string shell(const std::string& command) {
    std::FILE* const pipe = popen(command.c_str(), "r");
    if (!pipe) throw std::system_error(errno, std::generic_category(), command);
    std::string output;
    for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += char(letter);
    EXPECT_EQ(pclose(pipe), 0) << command << "\n" << output;
    return output;
}
