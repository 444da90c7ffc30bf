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

json status(Simulation& simulation) {
    json nics = json::array(), violations = json::array();
    for (Nic& nic : simulation.nics) {
        json counters;
        for (size_t i = 0; i < counter_names.size(); ++i) counters[counter_names[i]] = nic.rdma().counters().values[i];
        nics.push_back({{"link", nic.lif().link().up()}, {"objects", nic.rdma().census()}, {"counters", counters}});
    }
    for (const auto& [name, detail] : simulation.violations.first_entries())
        violations.push_back({{"name", name}, {"detail", detail}});
    const Wire::Counters& wire = simulation.wire.counters();
    return {{"nics", nics}, {"wire", {{"frames", wire.frames}, {"lost", wire.lost}}}, {"violations", violations}};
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

json run(Simulation& simulation, const std::vector<std::string>& words) {
    const auto is = [&](const char* name, size_t count) { return words.size() == count + 1 && words[0] == name; };
    if (is("status", 0)) return status(simulation);
    if (is("qps", 1) || is("qp", 2)) return qps(nic_named(simulation, words[1]).rdma(), std::span(words).subspan(2));
    if (is("set", 1))
        change_option(simulation.options, words[1]);
    else if (is("link", 2) && (words[2] == "up" || words[2] == "down"))
        nic_named(simulation, words[1]).lif().link().set_plugged(words[2] == "up");
    else if (is("forgive", 0))
        simulation.violations.clear();
    else
        throw std::runtime_error(
            "the commands are: status, qps NIC, qp NIC QPN, set NAME=VALUE, link NIC up|down, forgive");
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
