// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <bit>

namespace ionic::model {
namespace {

template <class Enum>
void add_choice(CLI::App& app, const char* name, Enum& value, const std::vector<std::string>& words, const char* help) {
    const auto store = [&value, words](const std::string& word) {
        value = Enum(std::ranges::find(words, word) - words.begin());
    };
    app.add_option_function<std::string>(name, store, help)
        ->transform(CLI::IsMember(words, CLI::ignore_case))
        ->default_str(words[size_t(value)]);
}

void add_live_options(CLI::App& app, Options& options) {
    app.option_defaults()->group("Behaviour (these may also change while running)");
    app.add_option("--loss", options.loss, "Share of frames that the wire loses")->check(CLI::Range(0.0, 1.0));
    app.add_option("--reorder", options.reorder, "Share of packets for relaxed regions that land late")
        ->check(CLI::Range(0.0, 1.0));
    add_choice(app, "--completions", options.completions, {"merged", "signalled", "every"},
               "A CQE for each ACK that covers a signalled request, each signalled request, or every request");
    add_choice(app, "--error-cqe", options.error_cqe, {"mixed", "msn", "npg"},
               "The CQE type that carries a send error");
    app.add_option("--check-color", options.check_color, "Treat a wrong WQE colour as a violation");
    app.add_option("--prefetch", options.prefetch, "Read the source data of all posted requests before sending any");
    app.add_option("--stall-admin", options.stall_admin, "Ignore the RDMA admin queues' doorbells");
}

void add_firmware_options(CLI::App& app, Options& options) {
    const auto power_of_two = [](const std::string& word) {
        return std::has_single_bit(std::stoul(word, nullptr, 0)) ? std::string() : word + " is not a power of two";
    };
    const CLI::Range ids(16, 1 << 20);
    app.option_defaults()->group("Firmware");
    app.add_option("--firmware-version", options.firmware_version, "RDMA interface version")->check(CLI::Range(1, 2));
    app.add_option("--pipelines", options.pipelines, "UDMA pipelines")->check(CLI::Range(1, 2));
    app.add_option("--cmb", options.cmb, "Offer controller memory");
    app.add_option("--express", options.express, "Offer express doorbells (needs version 2 and the CMB)");
    app.add_option("--clock", options.clock, "Offer a clock and completion timestamps");
    app.add_option("--qps", options.qps, "QP ids, a power of two")->check(ids)->check(power_of_two);
    app.add_option("--cqs", options.cqs, "CQ ids, a power of two")->check(ids)->check(power_of_two);
    app.add_option("--srqs", options.srqs, "Shared receive queues; 0 offers none")->check(CLI::Range(0, 1 << 15));
    app.add_option("--regions", options.regions, "Key indices, for regions and windows")->check(ids);
    app.add_option("--address-handles", options.address_handles, "Address handle ids")->check(ids);
    app.add_option("--page-table-entries", options.page_table_entries, "Size of the page-table pool")
        ->check(CLI::Range(16, 1 << 26));
}

void set_style(CLI::App& app) {
    app.option_defaults()->ignore_case()->always_capture_default()->multi_option_policy(
        CLI::MultiOptionPolicy::TakeLast);
}

}  // namespace

std::variant<CommandLine, int> parse_command_line(int argc, const char* const* argv) {
    CommandLine line;
    CLI::App app("A model of AMD Pensando ionic NICs on one RoCEv2 link, served over vfio-user.");
    app.footer(
        "An ADDRESS is the path of a Unix socket, or HOST:PORT. The model runs until SIGINT or SIGTERM,\n"
        "and exits with status 3 if it saw a violation.");
    app.set_version_flag("--version", IONIC_MODEL_VERSION);
    app.add_option("--nic", line.nics, "Add a NIC, served on this Unix socket")->type_name("PATH")->expected(1, 256);
    app.add_option("--listen", line.listen, "Let models and QEMU netdevs join the link")->type_name("ADDRESS");
    app.add_option("--connect", line.connect, "Join another model or a QEMU netdev")->type_name("ADDRESS");
    app.add_option("--tap", line.taps, "Attach the link to a TAP device")->type_name("NAME");
    set_style(app);
    app.add_option("--control", line.control, "Answer questions and commands here")->type_name("ADDRESS");
    app.add_option("--pcap", line.pcap, "Capture the link")->type_name("FILE");
    app.add_option("--first-nic", line.first_nic, "The first NIC's number, which makes its MAC address")
        ->check(CLI::Range(0, 60000));
    app.add_option("--seed", line.options.seed, "Seed for random faults");
    add_firmware_options(app, line.options);
    add_live_options(app, line.options);
    try {
        app.parse(argc, argv);
        if (line.nics.empty() && line.listen.empty() && line.connect.empty())
            throw CLI::RequiredError("--nic, --listen or --connect");
    } catch (const CLI::ParseError& error) {
        return app.exit(error) ? 2 : 0;
    }
    return line;
}

void change_option(Options& options, const std::string& assignment) {
    Options changed = options;
    CLI::App app;
    app.set_help_flag();
    set_style(app);
    add_live_options(app, changed);
    try {
        app.parse(std::vector{"--" + assignment});
    } catch (const CLI::ExtrasError&) {
        throw std::runtime_error(assignment + ": not an option that can change while the model runs");
    }
    options = changed;
}

}  // namespace ionic::model
