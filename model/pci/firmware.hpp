// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Runs the commands that arrive in the devcmd registers and on the Ethernet admin queue.
#pragma once

#include "pci/chip.hpp"

namespace ionic::model {

class Engine;
class Lif;

class Firmware {
public:
    Firmware(Chip& chip, Lif& lif, Engine& rdma) : chip_(chip), lif_(lif), rdma_(rdma) {}

    // A command from the admin queue has no window.
    ionic_comp run(const ionic_cmd& command, Verdict verdict, WritableBytes window = {});
    void reset();

private:
    template <class Identity>
    void answer(WritableBytes window, Identity identity);
    void run_device_command(const ionic_cmd& command, WritableBytes window, ionic_comp& result);
    void run_port_command(const ionic_cmd_port& command, ionic_comp& result);
    void run_lif_command(const ionic_cmd& command, ionic_comp& result);

    Chip& chip_;
    Lif& lif_;
    Engine& rdma_;
};

}  // namespace ionic::model
