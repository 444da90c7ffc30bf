// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A preload that registers other memory in place of each writable region of DECOY_LEAST to DECOY_MOST bytes.
// Every request then succeeds, and only the data shows that something is wrong.
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t setting(const char* name) {
    const char* text = getenv(name);
    return text ? strtoul(text, NULL, 0) : 0;
}

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
    if (access & IBV_ACCESS_LOCAL_WRITE && length >= setting("DECOY_LEAST") && length <= setting("DECOY_MOST")) {
        const size_t offset = iova % getpagesize();
        address =
            (char*)mmap(NULL, offset + length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + offset;
    }
    __typeof__(&ibv_reg_mr_iova2) real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
    return real(pd, address, length, iova, access);
}
