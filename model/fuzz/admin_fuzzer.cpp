// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// No device or RDMA command harms the model, even amid traffic. A refused one leaves nothing, nor does a reset.
#include "host.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ionic::model::fuzz;
    Input input(data, size);
    Scene scene(input);
    while (!input.empty()) {
        switch (input.below(10)) {
        case 0:
            scene.run();
            break;
        case 1:
            (input.sometimes() ? scene.here : scene.there).post_send();
            break;
        case 2:
            (input.sometimes() ? scene.here : scene.there).post_receive();
            break;
        case 3:
        case 4:
            scene.here.device_command();
            break;
        case 5:
            if (input.sometimes()) scene.here.upset_firmware(scene.options);
            break;
        default:
            scene.here.admin_command();
        }
    }
    scene.run();
    scene.near.nic.reset();
    for (const auto& [kind, count] : scene.near.nic.rdma().census()) check(count == 0, "a reset frees everything");
    return 0;
}
