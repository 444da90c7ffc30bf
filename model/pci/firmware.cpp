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
    lif_.link().set_enabled(true);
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
    case IONIC_CMD_PORT_IDENTIFY:
        result.version = 1;
        return answer(window, port_identity());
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
        rdma_.reset();
        return lif_.reset();
    case IONIC_CMD_RDMA_RESET_LIF:
        return rdma_.reset();
    default:
        return run_lif_command(command, result);
    }
}

void Firmware::run_port_command(const ionic_cmd_port& command, ionic_comp& result) {
    require(command.port == 0, IONIC_RC_BAD_ARGUMENT, "no such port");
    if (command.opcode == IONIC_CMD_PORT_INIT) return lif_.link().attach_port_page(le64toh(command.info_addr));
    if (command.opcode == IONIC_CMD_PORT_RESET) return lif_.link().detach_port_page();

    require(command.attr < port_attributes_.size(), IONIC_RC_UNSUPPORTED);
    if (command.opcode == IONIC_CMD_PORT_GETATTR) {
        result.value = port_attributes_[command.attr];
        return;
    }
    port_attributes_[command.attr] = command.value;
    if (command.attr == IONIC_PORT_ATTR_STATE)
        lif_.link().set_enabled(uint8_t(le32toh(command.value)) != IONIC_PORT_ADMIN_DOWN);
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
