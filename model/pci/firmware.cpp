// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/firmware.hpp"

#include "ethernet/lif.hpp"
#include "pci/identity.hpp"
#include "rdma/engine.hpp"

namespace ionic::model {
namespace {

bool needs_devcmd(const ionic_cmd& command) {
    return (command.opcode >= IONIC_CMD_IDENTIFY && command.opcode <= IONIC_CMD_LIF_RESET) ||
           command.opcode == IONIC_CMD_Q_IDENTIFY || command.opcode == IONIC_CMD_DISCOVER_CMB ||
           (command.opcode == IONIC_CMD_Q_INIT && command.queue_init.qtype == IONIC_QTYPE_ADMIN);
}

WritableBytes port_attribute(ionic_port_config& config, uint8_t attribute) {
    // By attribute. There are no port statistics to clear.
    constexpr std::array<std::pair<size_t, size_t>, IONIC_PORT_ATTR_CLEAR_STATS + 1> places{
        {{offsetof(ionic_port_config, state), 1},
         {offsetof(ionic_port_config, speed), 4},
         {offsetof(ionic_port_config, mtu), 4},
         {offsetof(ionic_port_config, autoneg), 1},
         {offsetof(ionic_port_config, fec), 1},
         {offsetof(ionic_port_config, pause), 1},
         {offsetof(ionic_port_config, loopback), 1},
         {0, 0}}};
    require(attribute < places.size(), IONIC_RC_UNSUPPORTED);
    return writable_bytes_of(config).subspan(places[attribute].first, places[attribute].second);
}

}  // namespace

template <class Identity>
void Firmware::answer(WritableBytes window, Identity identity) {
    chip_.faults.garble_identity(writable_bytes_of(identity));
    std::ranges::fill(window, 0);
    store(window, 0, identity);
}

void Firmware::reset() {
    rdma_.reset();
    lif_.reset();
    lif_.link().detach_port_page();
    lif_.link().configure(port_identity().config);
}

ionic_comp Firmware::run(const ionic_cmd& command, Verdict verdict, WritableBytes window) {
    ionic_comp result{};
    try {
        require(verdict == Verdict::run, IONIC_RC_ERROR);
        if (needs_devcmd(command) && window.empty())
            throw Refusal{IONIC_RC_DEVCMD_ONLY, "not allowed on the admin queue"};
        run_device_command(command, window, result);
    } catch (const Refusal& refusal) {
        if (refusal.reason) chip_.violation("bad-command", "opcode ", command.opcode, ": ", refusal.reason);
        result.status = refusal.status;
    }
    return result;
}

void Firmware::run_device_command(const ionic_cmd& command, WritableBytes window, ionic_comp& result) {
    switch (command.opcode) {
    case IONIC_CMD_NOP:
    case IONIC_CMD_INIT:
        return;
    case IONIC_CMD_RESET:
        chip_.start_afresh();
        return reset();
    case IONIC_CMD_IDENTIFY:
        result.version = std::min<uint8_t>(command.identify.version, IONIC_IDENTIFY_VERSION);
        return answer(window, device_identity(chip_.options));
    case IONIC_CMD_LIF_IDENTIFY:
        result.version = IONIC_LIF_IDENTIFY_VERSION;
        return answer(window, lif_identity(chip_.options));
    case IONIC_CMD_PORT_IDENTIFY: {
        result.version = 1;
        ionic_port_identity identity = port_identity();
        identity.config = lif_.link().config();
        return answer(window, identity);
    }
    case IONIC_CMD_Q_IDENTIFY: {
        require(command.queue_identify.qtype < IONIC_QTYPE_COUNT, IONIC_RC_BAD_QTYPE);
        const ionic_queue_identity identity = queue_identity(chip_.options, command.queue_identify);
        result.queue_version = identity.version;
        return answer(window, identity);
    }
    case IONIC_CMD_DISCOVER_CMB:
        require(chip_.options.cmb, IONIC_RC_UNSUPPORTED, "the device has no CMB");
        return answer(window, cmb_identity(chip_.options));
    case IONIC_CMD_PORT_INIT:
    case IONIC_CMD_PORT_RESET:
    case IONIC_CMD_PORT_GETATTR:
    case IONIC_CMD_PORT_SETATTR:
        return run_port_command(command.port, result);
    case IONIC_CMD_LIF_INIT:
        require(command.lif.lif == 0, IONIC_RC_BAD_ARGUMENT, "no such LIF");
        result.index = htole16(hardware_lif);
        return lif_.init(le64toh(command.lif.info_addr));
    case IONIC_CMD_LIF_RESET:
    case IONIC_CMD_RDMA_RESET_LIF:
        require(command.lif.lif == 0, IONIC_RC_BAD_ARGUMENT, "no such LIF");
        rdma_.reset();
        if (command.opcode == IONIC_CMD_LIF_RESET) lif_.reset();
        return;
    default:
        return run_lif_command(command, result);
    }
}

void Firmware::run_port_command(const ionic_cmd_port& command, ionic_comp& result) {
    require(command.port == 0, IONIC_RC_BAD_ARGUMENT, "no such port");
    if (command.opcode == IONIC_CMD_PORT_INIT) return lif_.link().attach_port_page(le64toh(command.info_addr));
    if (command.opcode == IONIC_CMD_PORT_RESET) return lif_.link().detach_port_page();

    ionic_port_config config = lif_.link().config();
    const WritableBytes attribute = port_attribute(config, command.attr);
    if (command.opcode == IONIC_CMD_PORT_GETATTR) {
        result.value = load<uint32_t>(attribute);
        return;
    }
    std::ranges::copy(bytes_of(uint32_t{command.value}).first(attribute.size()), attribute.begin());
    lif_.link().configure(config);
}

void Firmware::run_lif_command(const ionic_cmd& command, ionic_comp& result) {
    const auto lif = [&]() -> Lif& {
        require(chip_.lif_info && command.lif.lif == 0, IONIC_RC_BAD_ARGUMENT, "the LIF is not initialised");
        return lif_;
    };
    switch (command.opcode) {
    case IONIC_CMD_LIF_GETATTR:
        return lif().get_attribute(command.lif_attr.attr, result);
    case IONIC_CMD_LIF_SETATTR:
        return lif().set_attribute(command.lif_attr, result);
    case IONIC_CMD_LIF_SETPHC:
        // The host keeps the time; nothing in the model needs the mapping.
        return require(chip_.options.clock, IONIC_RC_UNSUPPORTED, "the device has no clock");
    case IONIC_CMD_RX_MODE_SET:
        return lif().filters().set_mode(le16toh(command.rx_mode.mode));
    case IONIC_CMD_RX_FILTER_ADD:
        result.filter_id = htole32(lif().filters().add(command.filter, chip_.options.filters));
        return;
    case IONIC_CMD_RX_FILTER_DEL:
        return lif().filters().remove(le32toh(command.filter.id));
    case IONIC_CMD_Q_INIT:
        result.queue = lif().init_queue(command.queue_init);
        return;
    case IONIC_CMD_Q_CONTROL:
        return lif().control_queue(command.queue_control);
    case IONIC_CMD_RDMA_CREATE_EQ:
    case IONIC_CMD_RDMA_CREATE_CQ:
    case IONIC_CMD_RDMA_CREATE_ADMINQ:
        lif();
        return rdma_.create_queue(command.rdma_queue);
    default:
        throw Refusal{IONIC_RC_BAD_OPCODE};
    }
}

}  // namespace ionic::model
