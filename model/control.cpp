// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "control.hpp"

#include <iterator>
#include <nlohmann/json.hpp>

#include "command_line.hpp"

namespace ionic::model {
namespace {

using nlohmann::json;

json describe(const WorkQueue& queue) {
    return {{"memory", queue.place().cmb_offset ? "cmb" : "host"},
            {"plain_wqes", queue.plain_wqes()},
            {"express_wqes", queue.express_wqes()}};
}

json describe(const Engine& engine, const QueuePair& qp) {
    constexpr std::array states{"reset", "init", "rtr", "rts", "sqd", "sqe", "err"};
    const auto& parts = qp.parts;
    return {{"qpn", parts.id},
            {"type", parts.type == IONIC_QP_RC ? "rc" : "ud"},
            {"state", states[qp.state()]},
            {"pipeline", engine.pipeline_of(parts.id)},
            {"rate_limit", qp.attributes.rate_limit},
            {"sq", describe(parts.sq)},
            {"rq", describe(parts.rq ? *parts.rq : parts.srq->queue)},
            {"srq", parts.srq ? json(parts.srq->id) : json()}};
}

template <class Names, class Values>
json by_name(const Names& names, const Values& values) {
    json named;
    for (size_t i = 0; i < names.size(); ++i) named[names[i]] = values[i];
    return named;
}

json describe(Nic& nic) {
    constexpr std::array states{"running", "stopped", "gone"};
    const Chip& chip = nic.chip();
    const Faults& faults = chip.faults;
    const auto& hit = faults.last_hit;
    return {
        {"link", nic.lif().link().up()},
        {"firmware", states[size_t(chip.firmware)]},
        {"objects", nic.rdma().census()},
        {"counters", by_name(counter_names, nic.rdma().counters().values)},
        {"commands", faults.commands[size_t(CommandKind::device)]},
        {"admin_commands", faults.commands[size_t(CommandKind::admin)]},
        {"faults", by_name(fault_names, faults.counts)},
        {"last_hit",
         hit ? json{{"kind", hit->kind == CommandKind::admin ? "admin" : "device"}, {"opcode", hit->opcode}} : json()},
        {"bus_master", chip.host.enabled()},
        {"blocked_dma", chip.blocked_dma},
        {"excused_violations", chip.excused_violations}};
}

json describe(const Wire::Counters& wire) {
    return {{"frames", wire.frames},   {"lost", wire.lost},           {"duplicated", wire.duplicated},
            {"swapped", wire.swapped}, {"corrupted", wire.corrupted}, {"delayed", wire.delayed}};
}

json status(Simulation& simulation) {
    json nics = json::array(), violations = json::array();
    for (Nic& nic : simulation.nics) nics.push_back(describe(nic));
    for (const auto& [name, detail] : simulation.violations.first_entries())
        violations.push_back({{"name", name}, {"detail", detail}});
    return {{"nics", nics}, {"wire", describe(simulation.wire.counters())}, {"violations", violations}};
}

uint32_t number(const std::string& word) {
    size_t digits = 0;
    if (!word.empty() && word.size() < 9 && std::isdigit(uint8_t(word[0]))) {
        const uint32_t value = std::stoul(word, &digits, word.starts_with("0x") ? 16 : 10);
        if (digits == word.size()) return value;
    }
    throw std::runtime_error(word + ": not a number");
}

Nic& nic_named(Simulation& simulation, const std::string& word) {
    if (number(word) >= simulation.nics.size()) throw std::runtime_error(word + ": no such NIC");
    return simulation.nics[number(word)];
}

json qps(const Engine& engine, std::span<const std::string> wanted) {
    if (!wanted.empty()) {
        const auto found = engine.endpoints().find(number(wanted[0]));
        if (found == engine.endpoints().end()) throw std::runtime_error(wanted[0] + ": no such QP");
        return describe(engine, found->second->qp);
    }
    json all = json::array();
    for (const auto& [id, endpoint] : engine.endpoints()) all.push_back(describe(engine, endpoint->qp));
    std::sort(all.begin(), all.end(), [](const json& a, const json& b) { return a["qpn"] < b["qpn"]; });
    return all;
}

void control_firmware(Nic& nic, const std::string& action) {
    const FirmwareState state = nic.chip().firmware;
    if (state == FirmwareState::gone) throw std::runtime_error("that NIC has vanished");
    if (action == "stop")
        nic.stop_firmware();
    else if (action == "release")
        nic.release_commands();
    else if (action == "restart" || (action == "start" && state == FirmwareState::stopped))
        nic.restart_firmware();
    else if (action != "start")
        throw std::runtime_error(action + ": not stop, start, restart or release");
}

void forgive(Simulation& simulation) {
    simulation.violations.clear();
    for (Nic& nic : simulation.nics) nic.chip().faults.excused = Excuse::none;
}

json run(Simulation& simulation, const std::vector<std::string>& words) {
    const auto is = [&](const char* name, size_t count) { return words.size() == count + 1 && words[0] == name; };
    const auto nic = [&]() -> Nic& { return nic_named(simulation, words[1]); };
    if (is("status", 0)) return status(simulation);
    if (is("qps", 1) || is("qp", 2)) return qps(nic().rdma(), std::span(words).subspan(2));
    if (words.size() > 1 && words[0] == "set") {
        simulation.follow_options(
            change_options(simulation.options, std::span(words).subspan(1), simulation.nics.size()));
    } else if (is("restore", 0)) {
        simulation.options = simulation.first_options;
        simulation.follow_options(true);
    } else if (is("link", 2) && (words[2] == "up" || words[2] == "down")) {
        nic().lif().link().set_plugged(words[2] == "up");
    } else if (is("firmware", 2)) {
        control_firmware(nic(), words[2]);
    } else if (is("vanish", 1)) {
        nic().vanish();
    } else if (is("appear", 1)) {
        if (nic().chip().firmware == FirmwareState::gone) nic().restart_firmware();
    } else if (is("forgive", 0)) {
        forgive(simulation);
    } else {
        throw std::runtime_error(
            "the commands are: status, qps NIC, qp NIC QPN, set NAME=VALUE..., restore, link NIC up|down, "
            "firmware NIC stop|start|restart|release, vanish NIC, appear NIC, forgive");
    }
    return json::object();
}

}  // namespace

std::string run_control_command(Simulation& simulation, const std::string& line) {
    std::string lower = line;
    std::ranges::transform(line, lower.begin(), [](uint8_t letter) { return std::tolower(letter); });
    std::istringstream words(lower);
    json answer;
    try {
        answer = run(simulation, {std::istream_iterator<std::string>(words), {}});
    } catch (const std::runtime_error& error) {
        answer = {{"error", error.what()}};
    }
    return answer.dump(-1, ' ', false, json::error_handler_t::replace);
}

size_t ControlSession::consume(Bytes input) {
    const auto end = std::ranges::find(input, '\n');
    if (end == input.end()) return 0;
    const std::string answer = run_control_command(simulation_, {input.begin(), end});
    if (!send({reinterpret_cast<const uint8_t*>(answer.data()), answer.size()}, bytes_of('\n'))) close();
    return end - input.begin() + 1;
}

}  // namespace ionic::model
