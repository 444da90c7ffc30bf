// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <bit>

#include "ionic-queues.h"
#include "pci/identity.hpp"

namespace ionic::model {
namespace {

constexpr uint32_t longest_delay = 60'000'000;

template <class Enum>
void add_choice(CLI::App& app, const char* name, Enum& value, const std::vector<std::string>& words, const char* help) {
    const auto store = [&value, words](const std::string& word) {
        value = Enum(std::ranges::find(words, word) - words.begin());
    };
    app.add_option_function<std::string>(name, store, help)
        ->transform(CLI::IsMember(words, CLI::ignore_case))
        ->default_str(words[size_t(value)]);
}

void add_share(CLI::App& app, const char* name, double& value, const char* help) {
    // Written so that "nan" fails too.
    const auto check = [](const std::string& word) {
        double share = -1;
        return CLI::detail::lexical_cast(word, share) && share >= 0 && share <= 1
                   ? std::string()
                   : word + " is not a share from 0 to 1";
    };
    app.add_option(name, value, help)->check(check)->type_name("SHARE");
}

CLI::Option* add_number(CLI::App& app, const char* name, uint32_t& value, uint32_t least, uint32_t most,
                        const char* help) {
    return app.add_option(name, value, help)->check(CLI::Range(least, most));
}

void add_profile_options(CLI::App& app, Options& options) {
    app.option_defaults()->group("Behaviour (these may also change while running)");
    add_choice(app, "--completions", options.completions, {"merged", "signalled", "every"},
               "A CQE for each ACK that covers a signalled request, each signalled request, or every request");
    add_choice(app, "--error-cqe", options.error_cqe, {"mixed", "msn", "npg"},
               "The CQE type that carries a send error");
    app.add_option("--flush-markers", options.flush_markers, "Mark both CQs when a QP fails");
    app.add_option("--error-events", options.error_events, "Raise a QP event even when a CQE carries the cause");
    app.add_option("--check-color", options.check_color, "Treat a wrong WQE colour as a violation");
    add_choice(app, "--receive-index", options.receive_index, {"echo", "slot"},
               "A receive CQE repeats its WQE's index field, or names its slot");
    app.add_option("--strict-arming", options.strict_arming,
                   "Ignore an arm that repeats its count; a solicited arm sees only later CQEs");
    app.add_option("--prefetch", options.prefetch, "Read the source data of all posted requests before sending any");
    add_share(app, "--reorder", options.reorder, "Share of packets for relaxed regions that land late");
    add_choice(app, "--credits", options.credits, {"leftover", "level", "edge", "ethernet"},
               "How interrupt credits work");
    app.add_option("--merge-tx", options.merge_tx, "One Ethernet TX completion for each doorbell");
    app.add_option("--filter-rdma", options.filter_rdma, "RoCE frames must pass the LIF's MTU, mode and VLAN filters");
    add_choice(app, "--asic", options.asic, {"salina", "elba"}, "The ASIC type in the registers");
    add_share(app, "--lost-doorbells", options.lost_doorbells,
              "Share of Ethernet and admin doorbells that Elba misses");
    add_share(app, "--try-again", options.try_again, "Share of commands in the registers that must be repeated");
    add_number(app, "--command-delay", options.command_delay, 0, longest_delay, "Microseconds that each command takes");
}

void add_fault_options(CLI::App& app, Options& options) {
    app.option_defaults()->group("Faults (these may also change while running)");
    add_number(app, "--seed", options.seed, 0, UINT32_MAX, "Seed for all that happens by chance");
    add_share(app, "--loss", options.loss, "Share of frames that the wire loses");
    add_share(app, "--duplicate", options.duplicate, "Share of frames that arrive twice");
    add_share(app, "--swap", options.swap, "Share of frames that later ones overtake");
    add_share(app, "--corrupt", options.corrupt, "Share of frames with a flipped bit");
    add_number(app, "--delay", options.delay, 0, longest_delay, "Microseconds that each frame takes");
    add_number(app, "--flap", options.flap, 0, 3'600'000, "Mean milliseconds between short link losses; 0 for none");

    const auto add_countdown = [&](const char* name, uint32_t& value, const char* help) {
        add_number(app, name, value, 0, UINT32_MAX, help)->type_name("N");
    };
    add_countdown("--fail-command", options.fail_command, "The Nth next device command fails");
    add_countdown("--stall-command", options.stall_command, "The Nth next device command gets no answer");
    add_countdown("--fail-admin", options.fail_admin, "The Nth next RDMA admin command fails");
    add_countdown("--stall-admin-command", options.stall_admin_command,
                  "The Nth next RDMA admin command gets no answer");
    app.add_option("--stall-admin", options.stall_admin, "Ignore the RDMA admin queues' doorbells");
    add_share(app, "--nonsense-identity", options.nonsense_identity, "Share of identity words that are garbage");
    add_share(app, "--nonsense-cqe", options.nonsense_cqe, "Share of completions that are garbage");
    add_share(app, "--nonsense-event", options.nonsense_event, "Share of events that follow a garbage one");
    app.add_option("--check-unmap", options.check_unmap, "Treat the unmapping of a live ring or region as a violation");
    const auto choose_nic = [&options](const std::string& word) {
        unsigned nic = 0;
        if (CLI::detail::to_lower(word) == "all") return options.faulty_nic.reset();
        if (!CLI::detail::lexical_cast(word, nic))
            throw CLI::ValidationError("--faulty-nic", word + " is neither a number nor \"all\"");
        options.faulty_nic = nic;
    };
    app.add_option_function<std::string>("--faulty-nic", choose_nic, "The NIC that firmware faults and flaps strike")
        ->type_name("NIC")
        ->default_str("all");
}

void add_firmware_options(CLI::App& app, Options& options) {
    const auto power_of_two = [](const std::string& word) {
        return std::has_single_bit(std::stoul(word, nullptr, 0)) ? std::string() : word + " is not a power of two";
    };
    constexpr uint32_t fewest_ids = 16, most_ids = 1 << 20;
    app.option_defaults()->group("Firmware");
    add_number(app, "--firmware-version", options.firmware_version, 1, 2, "RDMA interface version");
    add_number(app, "--pipelines", options.pipelines, 1, 2, "UDMA pipelines");
    add_number(app, "--udma-shift", options.udma_shift, 1, 16, "The bit of an id that picks its pipeline");
    add_number(app, "--max-stride", options.max_stride, IONIC_WQE_MIN_LOG2, max_stride_log2, "log2 of the largest WQE");
    app.add_option("--cmb", options.cmb, "Offer controller memory");
    app.add_option("--express", options.express, "Offer express doorbells (needs version 2 and the CMB)");
    app.add_option("--clock", options.clock, "Offer a clock and completion timestamps");
    app.add_option("--huge-pages", options.huge_pages, "Offer 2 MiB and 1 GiB pages (version 1 always does)");
    app.add_option("--statistics", options.statistics, "Offer RDMA counters");
    app.add_option("--notify-queue", options.notify_queue, "Offer a queue for link and reset events");
    add_number(app, "--qps", options.qps, fewest_ids, most_ids, "QP ids, a power of two")->check(power_of_two);
    add_number(app, "--cqs", options.cqs, fewest_ids, most_ids, "CQ ids, a power of two")->check(power_of_two);
    add_number(app, "--first-cq", options.first_cq, 0, most_ids, "The first CQ id");
    add_number(app, "--srqs", options.srqs, 0, 1 << 15, "Shared receive queues; 0 offers none");
    add_number(app, "--regions", options.regions, fewest_ids, most_ids, "Key indices, for regions and windows");
    add_number(app, "--address-handles", options.address_handles, fewest_ids, most_ids, "Address handle ids");
    add_number(app, "--page-table-entries", options.page_table_entries, 16, 1 << 26, "Size of the page-table pool");
    add_number(app, "--fast-reg-pages", options.fast_reg_pages, 1, most_ids,
               "Pages of a fast-registration region that names no count");
    add_number(app, "--event-queues", options.event_queues, 1, 32, "RDMA event queues");
    add_number(app, "--interrupts", options.interrupts, 2, interrupt_count, "Interrupt blocks");
    add_number(app, "--doorbell-pages", options.doorbell_pages, 1, doorbell_pages,
               "One for the kernel and each context");
    add_number(app, "--filters", options.filters, 1, 4096, "MAC filters, and as many VLAN filters");
}

void check_together(const Options& options, size_t nics) {
    const auto demand = [](bool holds, const char* name, const char* complaint) {
        if (!holds) throw CLI::ValidationError(name, complaint);
    };
    const uint32_t id_period = options.pipelines == 2 ? 2 << options.udma_shift : 1;
    demand(std::min(options.qps, options.cqs) >= id_period, "--udma-shift",
           "leaves the second pipeline no QP or CQ ids");
    demand(options.first_cq % id_period == 0, "--first-cq", "must be a multiple of 2 << udma-shift");
    demand(options.event_queues >= options.pipelines, "--event-queues", "each pipeline needs one");
    demand(options.huge_pages || options.firmware_version == 2, "--huge-pages", "version 1 cannot refuse them");
    demand(options.lost_doorbells == 0 || options.asic == Asic::elba, "--lost-doorbells", "needs asic=elba");
    demand(!options.faulty_nic || *options.faulty_nic < nics, "--faulty-nic", "no such NIC");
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
    add_firmware_options(app, line.options);
    add_profile_options(app, line.options);
    add_fault_options(app, line.options);
    try {
        app.parse(argc, argv);
        if (line.nics.empty() && line.listen.empty() && line.connect.empty())
            throw CLI::RequiredError("--nic, --listen or --connect");
        check_together(line.options, line.nics.size());
    } catch (const CLI::ParseError& error) {
        return app.exit(error) ? 2 : 0;
    }
    return line;
}

bool change_options(Options& options, std::span<const std::string> assignments, size_t nics) {
    Options changed = options;
    CLI::App app;
    app.set_help_flag();
    set_style(app);
    add_profile_options(app, changed);
    add_fault_options(app, changed);
    std::vector<std::string> arguments;
    for (const std::string& assignment : assignments) {
        const size_t equals = assignment.find('=');
        if (equals == std::string::npos || equals + 1 == assignment.size())
            throw std::runtime_error(assignment + ": not NAME=VALUE");
        if (!app.get_option_no_throw("--" + assignment.substr(0, equals)))
            throw std::runtime_error(assignment + ": not an option that can change while the model runs");
        arguments.insert(arguments.begin(), "--" + assignment);  // CLI11 reads them from the back
    }
    app.parse(arguments);
    check_together(changed, nics);
    options = changed;
    return app.count("--seed") > 0;
}

}  // namespace ionic::model
