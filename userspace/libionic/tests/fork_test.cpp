// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that after ibv_fork_init(), a child gets no ring whose copy on write could part the parent from its device.
#include <sys/mman.h>
#include <sys/wait.h>

#include "processes.hpp"
#include "rig.hpp"

namespace rig {
namespace {

bool child_has(void* page) {
    const pid_t child = fork();
    if (child == 0) _exit(msync(page, 1, MS_ASYNC) == 0);
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

TEST(Fork, RingsStayWithTheParent) {
    in_new_process([] {
        ASSERT_EQ(ibv_fork_init(), 0);
        Rig rig;
        const Qp qp = rig.make_qp();
        rig.make_srq(4);
        for (const Ring& ring : {qp.device.sq, qp.device.rq, *qp.device.send_cq, rig.kernel.srqs.begin()->second})
            EXPECT_FALSE(child_has(ring.base));
        EXPECT_TRUE(child_has(rig.kernel.clock));
        qp.send(1), complete_messages(qp.device, 1);
        EXPECT_EQ(rig.poll(), Dones{{1}});
    });
}

}  // namespace
}  // namespace rig
