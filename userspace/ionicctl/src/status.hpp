// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// `status`: what each port has.
#pragma once

#include "network.hpp"

namespace ionicctl {

struct Pool {
    uint64_t used, total;
};

// What the driver does not tell is left empty.
struct Resources {
    explicit Resources(const Port& port);

    std::optional<uint64_t> pipelines;
    std::vector<uint64_t> pipeline_qps;
    std::optional<Pool> cmb_bytes, page_table_entries;
};

struct Status {
    Port port;
    bool persistent;
    std::string firmware;
    Link link;
    Resources resources;
    std::vector<Gid> gids;
};

[[nodiscard]] std::vector<Status> status(const std::vector<Port>& ports);
void print(const std::vector<Status>& statuses);

}  // namespace ionicctl
