// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A preload that adds IBV_ACCESS_RELAXED_ORDERING to every region of a program.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#undef ibv_reg_mr

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
    static const auto real = reinterpret_cast<decltype(&ibv_reg_mr_iova2)>(dlsym(RTLD_NEXT, "ibv_reg_mr_iova2"));
    return real(pd, address, length, iova, access | IBV_ACCESS_RELAXED_ORDERING);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* address, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, address, length, reinterpret_cast<uintptr_t>(address), access);
}
