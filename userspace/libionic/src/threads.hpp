// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A barrier that one thread runs for all, so that the others need none on their fast paths.
#pragma once

namespace ionic {

// Call it before any queue exists.
void prepare_thread_barrier();

// False where a sandbox forbids membarrier(2). Locks then have no owners, and every post is watched.
[[nodiscard]] bool have_thread_barrier();

// Acts as a full barrier at some point in each thread of the process.
void thread_barrier();

}  // namespace ionic
