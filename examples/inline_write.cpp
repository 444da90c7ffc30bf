// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Connects two NICs with the C++ API, and writes and reads through the inline path.
#include <array>
#include <cstdio>
#include <ionic/ionic.hpp>
#include <numeric>

int main() try {
    const ionic::Domain near("ionic_0"), far("ionic_1");
    // One thread uses these queues, so they need no locks.
    const ionic::CompletionQueue<ionic::Locking::none> near_cq(near, 256), far_cq(far, 256);
    ionic::QueuePair<ionic::Locking::none> qp(near, near_cq), peer(far, far_cq);
    qp.connect(peer.address());
    peer.connect(qp.address());

    std::array<double, 1000> sent{}, stored{}, fetched{};
    std::iota(sent.begin(), sent.end(), 0.5);
    const ionic::Region source(near, std::span(sent)), copy(near, std::span(fetched));
    const ionic::Region target(far, std::span(stored), {.access = ionic::remote_access});

    qp.write(source.local<double>(), target.remote<double>(), {.signaled = false}).check();
    qp.read(copy.local<double>(), target.remote<double>()).check();
    near_cq.wait();
    std::printf("1000 numbers written and read back: %s\n", sent == fetched ? "they match" : "they DIFFER");
    return sent != fetched;
} catch (const std::exception& error) {
    std::fprintf(stderr, "inline-write: %s\n", error.what());
    return 1;
}
