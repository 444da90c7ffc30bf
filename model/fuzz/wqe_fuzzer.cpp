// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// No WQE, Ethernet descriptor or doorbell harms the model, or writes to another domain's memory at either end.
#include "host.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ionic::model::fuzz;
    Input input(data, size);
    Scene scene(input);
    while (!input.empty()) {
        Host& host = input.sometimes() ? scene.there : scene.here;
        switch (input.below(10)) {
        case 0:
        case 1:
            scene.run();
            break;
        case 2:
        case 3:
            host.post_receive();
            break;
        case 4:
            host.poll();
            break;
        case 5:
            host.change_qp();
            break;
        case 6:
            host.post_ethernet(input.one_of({IONIC_QTYPE_TX, IONIC_QTYPE_RX}));
            break;
        default:
            host.post_send();
        }
    }
    scene.run();
    scene.here.check_secret();
    scene.there.check_secret();
    return 0;
}
