// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Has the NIC fill local and remote memory from command lists. A fence tells the far side when its memory is ready.
#include <atomic>
#include <cstdio>
#include <ionic/ionic.hpp>

namespace {

constexpr size_t mib = 16, words = (mib << 20) / sizeof(uint32_t);

bool report(const char* where, const std::vector<uint32_t>& memory, uint32_t value) {
    const bool filled = std::ranges::count(memory, value) == words;
    std::printf("  %zu MiB of %-6s memory filled with %#x   data %s\n", mib, where, value,
                filled ? "matches" : "DIFFERS");
    return filled;
}

bool fill_local(ionic::Domain& domain) {
    std::vector<uint32_t> memory(words);
    const ionic::Region region(domain, std::span(memory));
    const ionic::Loopback loopback(domain);
    ionic::CommandList list(domain, loopback);
    list.emit_fill(region.local(), 0xdeadbeef, mib << 20);
    ionic::run(list, loopback.cq());
    return report("local", memory, 0xdeadbeef);
}

bool fill_remote(ionic::Domain& near) {
    const ionic::Domain far("ionic_1", ionic::Ordering::relaxed);
    const ionic::CompletionQueue near_cq(near, 256), far_cq(far, 256);
    ionic::QueuePair qp(near, near_cq), peer(far, far_cq);
    qp.connect(peer.address());
    peer.connect(qp.address());
    std::vector<uint32_t> memory(words);
    uint64_t ready = 0;
    const ionic::Region data(far, std::span(memory), {.access = ionic::remote_access});
    const ionic::Region flag(far, std::span(&ready, 1), {.access = ionic::remote_access, .strict = true});

    ionic::CommandList list(near, qp);
    list.emit_fill(data.remote(), 0xc0ffee42, mib << 20);
    list.emit_fence(flag.remote<uint64_t>(), 1);
    ionic::run(list, near_cq);
    return std::atomic_ref(ready).load() == 1 && report("remote", memory, 0xc0ffee42);
}

}  // namespace

int main() try {
    ionic::Domain domain("ionic_0");
    return !(fill_local(domain) && fill_remote(domain));
} catch (const std::exception& error) {
    std::fprintf(stderr, "fill: %s\n", error.what());
    return 1;
}
