// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that the data path neither allocates nor enters the kernel.
#include <sys/syscall.h>

#include "processes.hpp"
#include "rig.hpp"

namespace rig {
namespace {

std::atomic<unsigned> allocations;

TEST(DataPath, NeitherAllocatesNorEntersTheKernel) {
    in_new_process([] {
        Rig& rig = *new Rig;
        ibv_cq_ex* cq = rig.make_cq({.cqe = 64});
        ibv_cq* other_cq = ibv_cq_ex_to_cq(rig.make_cq({.cqe = 64, .channel = rig.channel}));
        const Qp qp = rig.make_qp({.send_cq = ibv_cq_ex_to_cq(cq)});
        const auto before = std::pair(allocations.load(), rig.kernel.commands.load());
        filter_system_calls(SYS_exit_group, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
        ibv_poll_cq_attr attr{};
        const ibv_data_buf pieces[] = {{&attr, 1}, {&attr, 2}};
        unsigned completions = 0;
        for (uint32_t i = 0; i < 1000; ++i) {
            qp.receive(i);
            ibv_wr_start(qp.ex);
            qp.add_write(i);
            ibv_wr_send(qp.ex);
            ibv_wr_set_inline_data_list(qp.ex, 2, pieces);
            ibv_wr_complete(qp.ex);
            ibv_req_notify_cq(other_cq, 0);
            complete_messages(qp.device, 2 * i + 2), complete_receive(qp.device, i & qp.device.rq.mask);
            for (int error = ibv_start_poll(cq, &attr); !error; error = ibv_next_poll(cq)) ++completions;
            ibv_end_poll(cq);
        }
        // Nor does a failure need the kernel, while one thread owns the queues and waits for no event.
        qp.receive(0);
        complete_slot(qp.device, 0, IONIC_STATUS_FLUSHED);
        ibv_wc flushed[2];
        completions += ibv_poll_cq(ibv_cq_ex_to_cq(cq), 2, flushed);
        _exit(completions != 3001 || before != std::pair(allocations.load(), rig.kernel.commands.load()));
    });
}

}  // namespace
}  // namespace rig

// glibc's own names for its allocator.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* malloc(size_t size) noexcept { return ++rig::allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return ++rig::allocations, __libc_calloc(count, size); }
}
// NOLINTEND(bugprone-reserved-identifier)
