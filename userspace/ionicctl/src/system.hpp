// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Small files, as in sysfs, and child processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ionicctl {

using Words = std::vector<std::string>;

[[nodiscard]] std::string trimmed(const std::string& text);
[[nodiscard]] Words split(const std::string& text, char separator);
[[nodiscard]] std::string joined(const Words& words, const char* separator);
[[nodiscard]] inline bool contains(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

// Devices come and go while we look, so what cannot be read counts as empty.
[[nodiscard]] bool exists(const std::string& path);
[[nodiscard]] std::string read_text(const std::string& path);
[[nodiscard]] std::optional<uint64_t> read_number(const std::string& path);
[[nodiscard]] Words list_folder(const std::string& path);
[[nodiscard]] std::string link_target_name(const std::string& path);

// These throw.
void write_attribute(const std::string& path, const std::string& text);
void replace_file(const std::string& path, const std::string& text);
void remove_file(const std::string& path);

class File {
public:
    explicit File(int fd) : fd_(fd) {}
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();
    [[nodiscard]] int fd() const { return fd_; }

private:
    int fd_;
};

struct Outcome {
    int status = 0, signal = 0;
    std::string output, errors;

    [[nodiscard]] bool succeeded() const { return status == 0 && signal == 0; }
    // One line on why it failed.
    [[nodiscard]] std::string complaint() const;
};

// The status of a program that is missing, or that the dynamic linker gave up on.
inline constexpr int not_started = 127;

// The first word is a path.
Outcome run(const Words& command);

[[nodiscard]] std::string own_path();
// Of a program from helpers/. Throws if it is not installed.
[[nodiscard]] std::string helper_path(const char* name);

}  // namespace ionicctl
