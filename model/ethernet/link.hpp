// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The port's link state, and the status pages and events through which the host learns it.
#pragma once

#include "ethernet/queue.hpp"
#include "ionic-identity.h"

namespace ionic::model {

class Link {
public:
    Link(Chip& chip, std::optional<EthernetQueue>& notify_queue);

    [[nodiscard]] bool up() const { return plugged_ && enabled_ && steady_; }
    void set_plugged(bool plugged) { change(plugged_, plugged); }
    [[nodiscard]] const ionic_port_config& config() const { return config_; }
    void configure(const ionic_port_config& config);

    // Follows the `flap` option from now on.
    void restart_flapping();
    void announce_reset();

    void attach_port_page(uint64_t address);
    void detach_port_page();
    void write_pages();

private:
    void change(bool& condition, bool value);
    void notify(ionic_notify_event event);
    void flap();

    Chip& chip_;
    std::optional<EthernetQueue>& notify_queue_;
    ionic_port_config config_;
    AddressSpace::Claims claims_;
    bool plugged_ = true, enabled_ = true, steady_ = true;
    uint16_t times_down_ = 0;
    uint64_t port_page_ = 0, last_event_ = 0;
    Task flapper_;
};

}  // namespace ionic::model
