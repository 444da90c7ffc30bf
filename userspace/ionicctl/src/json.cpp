// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "json.hpp"

#include <cstdio>
#include <nlohmann/json.hpp>

namespace ionicctl {
namespace {

using Json = nlohmann::json;

// What is absent or unknown is null.
Json maybe(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json maybe(const std::optional<uint64_t>& number) { return number ? Json(*number) : Json(); }
Json maybe(const std::optional<Pool>& pool) {
    return pool ? Json{{"used", pool->used}, {"total", pool->total}} : Json();
}

Json about(const Port& port, Json more) {
    more.update({{"port", port.address},
                 {"driver", maybe(port.driver)},
                 {"netdev", maybe(port.netdev)},
                 {"rdma", maybe(port.rdma)}});
    return more;
}

// Linux lets a name hold any bytes.
void emit(const Json& document) { std::puts(document.dump(-1, ' ', false, Json::error_handler_t::replace).c_str()); }

}  // namespace

static void to_json(Json& json, const Gid& gid) {
    json = {{"index", gid.index}, {"address", gid.address}, {"netdev", gid.netdev}, {"best", gid.best}};
}

static void to_json(Json& json, const Link& link) {
    json = {{"state", link.state()},
            {"megabits", maybe(link.megabits)},
            {"mtu", maybe(link.mtu)},
            {"path_mtu", link.path_mtu()}};
}

static void to_json(Json& json, const Status& status) {
    const Resources& resources = status.resources;
    json = about(status.port, {{"persistent", status.persistent},
                               {"firmware", maybe(status.firmware)},
                               {"link", status.port.netdev.empty() ? Json() : Json(status.link)},
                               {"pipelines", maybe(resources.pipelines)},
                               {"pipeline_qps", resources.pipeline_qps.empty() ? Json() : Json(resources.pipeline_qps)},
                               {"cmb_bytes", maybe(resources.cmb_bytes)},
                               {"page_table_entries", maybe(resources.page_table_entries)},
                               {"gids", status.gids}});
}

static void to_json(Json& json, const Finding& finding) {
    json = {{"id", finding.id},
            {"severity", name_of(finding.severity)},
            {"port", maybe(finding.port)},
            {"problem", finding.problem},
            {"fix", finding.fix}};
}

static void to_json(Json& json, const Move& move) {
    json =
        about(move.port,
              {{"old_driver", maybe(move.old_driver)}, {"persistent", move.persistent}, {"error", maybe(move.error)}});
}

static void to_json(Json& json, const Check& check) {
    json = {{"name", check.name}, {"result", check.result}, {"detail", maybe(check.detail)}};
}

static void to_json(Json& json, const Trial& trial) {
    json = about(trial.port, {{"pipeline", trial.pipeline},
                              {"placement", trial.placement},
                              {"result", trial.checks.empty() ? "skip"
                                         : trial.failed()     ? "fail"
                                                              : "pass"},
                              {"checks", trial.checks}});
}

static void to_json(Json& json, const Activity& activity) {
    json = about(activity.port, {{"tx_bytes", maybe(activity.tx_bytes)},
                                 {"rx_bytes", maybe(activity.rx_bytes)},
                                 {"tx_packets", maybe(activity.tx_packets)},
                                 {"rx_packets", maybe(activity.rx_packets)},
                                 {"retransmissions", maybe(activity.retransmissions)},
                                 {"errors", maybe(activity.errors)},
                                 {"error_counters", activity.error_counters}});
}

void print_json(const std::vector<Status>& statuses) { emit({{"ports", statuses}}); }
void print_json(const std::vector<Finding>& findings) { emit({{"findings", findings}}); }
void print_json(const std::vector<Move>& moves) { emit({{"ports", moves}}); }
void print_json(const std::vector<Trial>& trials) { emit({{"trials", trials}}); }
void print_json(const Interval& interval) { emit({{"seconds", interval.seconds}, {"ports", interval.ports}}); }
void print_json(const Failure& failure) { emit({{"error", failure.what()}}); }

}  // namespace ionicctl
