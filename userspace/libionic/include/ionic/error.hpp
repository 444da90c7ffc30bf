// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Setting up throws. Posting and polling return results, which turn into the same exception when checked.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

namespace ionic {
inline namespace v1 {

class Error : public std::runtime_error {
public:
    Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}
    // An errno; EIO for a failed completion.
    [[nodiscard]] int code() const { return code_; }

private:
    int code_;
};

// Of a post.
struct [[nodiscard]] Status {
    int error = 0;
    const char* operation = "";
    uint32_t qp_num = 0;
    uint64_t id = 0;

    explicit operator bool() const { return !error; }
    [[nodiscard]] bool queue_full() const { return error == ENOMEM; }

    void check() const {
        if (error) [[unlikely]]
            throw_refusal(*this);
    }

private:
    // By value, so that a status that is fine can stay in registers.
    [[noreturn, gnu::cold, gnu::noinline]] static void throw_refusal(Status status) {
        throw Error(
            status.error,
            std::string("posting ") + status.operation + " " + std::to_string(status.id) + " on QP " +
                std::to_string(status.qp_num) + ": " +
                (status.queue_full() ? "the queue is full; poll for completions first"
                                     : "the QP is not connected, or the data is too long for its target or the QP"));
    }
};

[[nodiscard]] inline const char* likely_cause(ibv_wc_status status) {
    switch (status) {
    case IBV_WC_LOC_LEN_ERR:
        return "the message is longer than the receive buffer";
    case IBV_WC_LOC_PROT_ERR:
        return "a local buffer's region is gone, read-only, or of another domain";
    case IBV_WC_WR_FLUSH_ERR:
        return "the QP had already failed; look at the first error";
    case IBV_WC_REM_INV_REQ_ERR:
        return "the peer's receive is too short, its QP forbids this operation, or an atomic is misaligned";
    case IBV_WC_REM_ACCESS_ERR:
        return "the remote region is gone, too short, or does not allow this access";
    case IBV_WC_REM_OP_ERR:
        return "the peer's receive buffer is invalid";
    case IBV_WC_RETRY_EXC_ERR:
        return "the peer does not answer; check the link, the address, and that it is connected";
    case IBV_WC_RNR_RETRY_EXC_ERR:
        return "the peer posted no receive";
    default:
        return "the device refused the request";
    }
}

// Throws for a failed completion. `request` names what it completed.
[[noreturn, gnu::cold]] inline void throw_failure(const ibv_wc& completion, const std::string& request) {
    throw Error(EIO, request + " on QP " + std::to_string(completion.qp_num) + ": " +
                         ibv_wc_status_str(completion.status) + " (" + likely_cause(completion.status) + ")");
}

inline void check(const ibv_wc& completion) {
    if (completion.status != IBV_WC_SUCCESS) [[unlikely]]
        throw_failure(completion, "request " + std::to_string(completion.wr_id));
}

}  // namespace v1

namespace detail {

inline void succeed(int error, const std::string& what) {
    if (error) throw Error(error, what + ": " + std::generic_category().message(error));
}

inline void insist(bool holds, const char* what, const char* why) {
    if (!holds) throw Error(EINVAL, std::string(what) + ": " + why);
}

template <class Object>
using Owner = std::unique_ptr<Object, int (*)(Object*)>;

template <class Object>
Owner<Object> own(Object* object, int (*destroy)(Object*), const std::string& what) {
    if (!object) succeed(errno ? errno : EIO, what);
    return {object, destroy};
}

template <class Object>
Owner<Object> borrow(Object* object) {
    return {object, [](Object*) { return 0; }};
}

}  // namespace detail
}  // namespace ionic
