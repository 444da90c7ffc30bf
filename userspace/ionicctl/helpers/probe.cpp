// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// usage: probe DEVICE
// Opens a device as any verbs program would, and prints what it learns as it goes: a name, a tab and a value a line.
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr unsigned patience_seconds = 60;

void tell(const char* name, const char* value) { std::printf("%s\t%s\n", name, value); }

// Tells which file a library was loaded from, and returns it. Null if it is not loaded.
void* tell_library(const char* name, const char* soname) {
    void* library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
    const link_map* entry = nullptr;
    char path[PATH_MAX];
    if (library && dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0)
        tell(name, realpath(entry->l_name, path) ? path : entry->l_name);
    return library;
}

// Running out of memory or page-table entries is not the library's fault, and has findings of its own.
template <class Object>
Object* need(Object* object, const char* call) {
    if (object) return object;
    if (errno == ENOMEM || errno == ENOSPC) std::exit(0);
    std::perror(call);
    std::exit(1);
}

ibv_device* find(const char* name) {
    for (ibv_device** device = ibv_get_device_list(nullptr); device && *device; ++device)
        if (!strcmp(name, ibv_get_device_name(*device))) return *device;
    return nullptr;
}

const char* srq_support(ibv_pd* pd) {
    ibv_device_attr device{};
    if (ibv_query_device(pd->context, &device) == 0 && device.max_srq == 0) return "absent";
    ibv_srq_init_attr wanted{nullptr, {1, 1, 0}};
    return !ibv_create_srq(pd, &wanted) && errno == EOPNOTSUPP ? "refused" : "offered";
}

}  // namespace

// The kernel frees the objects.
int main(int argc, char** argv) {
    if (argc != 2) return 2;
    alarm(patience_seconds);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    tell_library("libibverbs", "libibverbs.so.1");
    ibv_device* device = find(argv[1]);
    tell("listed", device ? "yes" : "no");
    if (!device) return 1;
    void* provider = tell_library("provider", "libionic.so.1");

    ibv_context* context = need(ibv_open_device(device), "ibv_open_device");
    if (void* count = provider ? dlsym(provider, "ionic_dv_ctx_get_udma_count") : nullptr)
        std::printf("pipelines\t%u\n", reinterpret_cast<uint8_t (*)(ibv_context*)>(count)(context));

    ibv_pd* pd = need(ibv_alloc_pd(context), "ibv_alloc_pd");
    tell("srq", srq_support(pd));
    ibv_cq* cq = need(ibv_create_cq(context, 2, nullptr, nullptr, 0), "ibv_create_cq");
    ibv_qp_init_attr wanted{nullptr, cq, cq, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC, 0};
    need(ibv_create_qp(pd, &wanted), "ibv_create_qp");
}
