// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Which frames a LIF takes from the wire.
#pragma once

#include <map>
#include <variant>

#include "ionic-commands.h"
#include "wire/frame.hpp"

namespace ionic::model {

class Filters {
public:
    void set_mode(uint16_t mode) { mode_ = mode; }
    uint32_t add(const ionic_cmd_filter& command, uint32_t limit);
    void remove(uint32_t id);

    [[nodiscard]] bool lists(const Mac& mac) const { return ids_.contains(mac); }
    [[nodiscard]] bool passes(const Mac& destination) const;
    [[nodiscard]] bool passes_vlan(uint16_t id) const;

private:
    std::map<std::variant<Mac, uint16_t>, uint32_t> ids_;
    uint32_t last_id_ = 0;
    uint16_t mode_ = 0;
};

}  // namespace ionic::model
