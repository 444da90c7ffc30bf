// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "system.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "failure.hpp"

namespace ionicctl {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& what, int error = errno) { throw Failure(what + ": " + strerror(error)); }

std::string read_all(const File& file) {
    std::string text;
    char part[4096];
    for (ssize_t size = 0; (size = pread(file.fd(), part, sizeof part, off_t(text.size()))) > 0;)
        text.append(part, size);
    return trimmed(text);
}

bool write_all(const File& file, const std::string& text) {
    return file.fd() >= 0 && write(file.fd(), text.data(), text.size()) == ssize_t(text.size());
}

}  // namespace

std::string trimmed(const std::string& text) {
    constexpr const char* blanks = " \t\r\n";
    const size_t first = text.find_first_not_of(blanks);
    return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

Words split(const std::string& text, char separator) {
    Words words;
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
        end = std::min(text.find(separator, start), text.size());
        words.push_back(text.substr(start, end - start));
    }
    return words;
}

std::string joined(const Words& words, const char* separator) {
    std::string text;
    for (const std::string& word : words) text.append(&word == words.data() ? "" : separator).append(word);
    return text;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string read_text(const std::string& path) { return read_all(File(open(path.c_str(), O_RDONLY | O_CLOEXEC))); }

std::optional<uint64_t> read_number(const std::string& path) {
    const std::string text = read_text(path);
    char* end = nullptr;
    const uint64_t number = strtoull(text.c_str(), &end, 0);
    return end == text.c_str() || text[0] == '-' ? std::nullopt : std::optional(number);
}

Words list_folder(const std::string& path) {
    Words names;
    std::error_code error;
    for (fs::directory_iterator entry(path, error); !error && entry != end(entry); entry.increment(error))
        names.push_back(entry->path().filename());
    std::sort(names.begin(), names.end());
    return names;
}

std::string link_target_name(const std::string& path) {
    std::error_code ignored;
    return fs::read_symlink(path, ignored).filename();
}

void write_attribute(const std::string& path, const std::string& text) {
    const File file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!write_all(file, text + "\n")) fail("writing to " + path);
}

void replace_file(const std::string& path, const std::string& text) {
    std::error_code seen_by_open;
    fs::create_directories(fs::path(path).parent_path(), seen_by_open);
    const std::string draft = path + ".new";
    const File file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
    if (file.fd() < 0) fail("writing " + path);
    if (write_all(file, text) && fsync(file.fd()) == 0 && rename(draft.c_str(), path.c_str()) == 0) return;
    const int error = errno;
    unlink(draft.c_str());
    fail("writing " + path, error);
}

void remove_file(const std::string& path) {
    if (exists(path) && unlink(path.c_str()) != 0) fail("removing " + path);
}

File::~File() {
    if (fd_ >= 0) close(fd_);
}

std::string Outcome::complaint() const {
    Words lines = split(errors, '\n');
    if (signal) lines.push_back(std::string("killed by a signal: ") + strsignal(signal));
    return lines.empty() ? "exit status " + std::to_string(status) : joined(lines, "; ");
}

Outcome run(const Words& command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);

    const File output(memfd_create("output", MFD_CLOEXEC)), errors(memfd_create("errors", MFD_CLOEXEC));
    if (output.fd() < 0 || errors.fd() < 0) fail("running " + command[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.fd(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors.fd(), STDERR_FILENO);
    pid_t child = 0;
    const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) return {.status = not_started, .errors = command[0] + ": " + strerror(error)};

    int status = 0;
    if (waitpid(child, &status, 0) < 0) fail("waiting for " + command[0]);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0, read_all(output),
            read_all(errors)};
}

std::string own_path() { return fs::read_symlink("/proc/self/exe"); }

std::string helper_path(const char* name) {
    std::string path = (fs::path(own_path()).parent_path() / HELPERS_FROM_BIN / name).lexically_normal();
    if (!exists(path)) throw Failure(path + " is missing; install ionicctl again");
    return path;
}

}  // namespace ionicctl
