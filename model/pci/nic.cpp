// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/nic.hpp"

namespace ionic::model {
namespace {

// A doorbell page repeats its registers, so that GPU lanes can spread their stores.
constexpr uint64_t doorbell_alias_stride = 64;

Mac mac_for(unsigned number) { return {0x02, 0x1d, 0xd8, 0, uint8_t((number + 1) >> 8), uint8_t(number + 1)}; }

}  // namespace

Nic::Nic(unsigned number, Options& options, Scheduler& scheduler, Violations& violations, Wire& wire)
    : Port(wire),
      chip_(number, options, scheduler, violations),
      config_({bar_size(IONIC_BAR_REGS), bar_size(IONIC_BAR_DOORBELLS), bar_size(IONIC_BAR_CMB)}, interrupt_count),
      lif_(chip_, *this, mac_for(number),
           [this](const ionic_cmd& command, Verdict verdict) { return firmware_.run(command, verdict); }),
      rdma_(chip_, lif_),
      firmware_(chip_, lif_, rdma_),
      info_{.signature = htole32(IONIC_SIGNATURE), .version = 1, .fw_version = "model-" IONIC_MODEL_VERSION},
      gate_(chip_, CommandKind::device, [this] { run_devcmd(); }) {
    text("MODEL", number).copy(info_.serial, sizeof info_.serial);
    chip_.host.enable(false);
}

uint64_t Nic::bar_size(ionic_bar bar) const {
    if (bar == IONIC_BAR_REGS) return IONIC_REGS_MIN_SIZE;
    if (bar == IONIC_BAR_DOORBELLS) return (hardware_lif + 1) * doorbell_pages * page_size;
    return chip_.options.cmb ? std::bit_ceil(IONIC_CMB_KINDS * cmb_size) : 0;
}

void Nic::forget_objects() {
    firmware_.reset();
    gate_.forget();
}

void Nic::reset() {
    forget_objects();
    config_.reset();
    chip_.set_bus_master(false);
    chip_.start_afresh();
    devcmd_ = {};
    for (Interrupt& interrupt : chip_.interrupts) interrupt.reset();
}

void Nic::lose_host() {
    config_.stop_mastering();
    chip_.set_bus_master(false);
    chip_.host.unmap_all();
    resting_ = true;
}

void Nic::stop_firmware() {
    if (chip_.firmware != FirmwareState::running) return;
    chip_.faults.count(Fault::stops);
    chip_.firmware = FirmwareState::stopped;
}

void Nic::restart_firmware() {
    if (chip_.firmware == FirmwareState::running) lif_.link().announce_reset();
    forget_objects();
    chip_.faults.count(Fault::restarts);
    chip_.faults.excuse(Excuse::interface);
    chip_.firmware = FirmwareState::running;
    ++generation_;
}

void Nic::vanish() {
    if (chip_.firmware == FirmwareState::gone) return;
    reset();
    chip_.faults.count(Fault::vanishings);
    chip_.firmware = FirmwareState::gone;
}

void Nic::release_commands() {
    if (chip_.firmware != FirmwareState::running) return;
    gate_.release();
    lif_.release_command();
    rdma_.release_commands();
}

void Nic::read_config(size_t offset, WritableBytes into) const {
    if (chip_.firmware == FirmwareState::gone)
        std::ranges::fill(into, 0xff);
    else
        config_.read(offset, into);
}

void Nic::write_config(size_t offset, Bytes from) {
    if (chip_.firmware == FirmwareState::gone) return;
    resting_ = false;
    if (config_.write(offset, from)) reset();
    chip_.set_bus_master(config_.bus_master());
}

void Nic::read(ionic_bar bar, uint64_t offset, WritableBytes into) {
    std::ranges::fill(into, answers() ? 0 : 0xff);
    if (!answers()) return;
    if (bar == IONIC_BAR_REGS)
        read_registers(offset, into);
    else if (bar == IONIC_BAR_CMB)
        chip_.cmb.read(offset % cmb_size, into);
}

void Nic::write(ionic_bar bar, uint64_t offset, Bytes from) {
    if (!answers()) return;
    if (bar == IONIC_BAR_REGS)
        write_registers(offset, from);
    else if (bar == IONIC_BAR_DOORBELLS)
        write_doorbell(offset, from);
    else
        write_cmb(offset, from);
}

Interrupt* Nic::interrupt_at(uint64_t offset, size_t size) {
    const uint64_t block = (offset - IONIC_REGS_INTERRUPTS) / sizeof(ionic_interrupt_regs);
    return block < chip_.options.interrupts && size == 4 && offset % 4 == 0 ? &chip_.interrupts[block] : nullptr;
}

void Nic::read_registers(uint64_t offset, WritableBytes into) {
    if (fits(offset, into.size(), sizeof info_)) {
        const bool running = chip_.firmware == FirmwareState::running;
        info_.asic = chip_.options.asic == Asic::elba ? IONIC_ASIC_ELBA : IONIC_ASIC_SALINA;
        info_.fw_status = field_prep(IONIC_FW_GENERATION, generation_) | (running ? IONIC_FW_RUNNING : 0);
        if (running)
            info_.heartbeat = htole32(std::chrono::duration_cast<std::chrono::seconds>(chip_.scheduler.now()).count());
        if (offset == offsetof(ionic_info_regs, ticks_low)) store(writable_bytes_of(info_), offset, chip_.ticks());
        std::ranges::copy(bytes_of(info_).subspan(offset, into.size()), into.begin());
    } else if (fits(offset - IONIC_REGS_DEVCMD, into.size(), sizeof devcmd_)) {
        std::ranges::copy(bytes_of(devcmd_).subspan(offset - IONIC_REGS_DEVCMD, into.size()), into.begin());
    } else if (const Interrupt* interrupt = interrupt_at(offset, into.size())) {
        store(into, 0, htole32(interrupt->read(offset % sizeof(ionic_interrupt_regs))));
    }
}

void Nic::write_registers(uint64_t offset, Bytes from) {
    if (fits(offset - IONIC_REGS_DEVCMD, from.size(), sizeof devcmd_)) {
        std::ranges::copy(from, writable_bytes_of(devcmd_).begin() + (offset - IONIC_REGS_DEVCMD));
        if (offset != IONIC_REGS_DEVCMD || le32toh(devcmd_.doorbell) != 1) return;
        gate_.forget();  // the registers hold one command
        command_ = load<ionic_cmd>(devcmd_.cmd);
        run_devcmd();
    } else if (Interrupt* interrupt = interrupt_at(offset, from.size())) {
        interrupt->write(offset % sizeof(ionic_interrupt_regs), le32toh(load<uint32_t>(from)));
    } else if (offset < msix_table_offset) {
        chip_.violation("register-write", from.size(), " bytes at ", std::hex, offset);
    }
}

void Nic::run_devcmd() {
    const Verdict verdict = gate_.open() ? gate_.admit(command_.opcode) : Verdict::wait;
    if (verdict == Verdict::wait) return;
    const bool busy = verdict == Verdict::run && chip_.faults.strike(Fault::try_agains, chip_.options.try_again);
    store(devcmd_.comp, 0,
          busy ? ionic_comp{.status = IONIC_RC_TRY_AGAIN} : firmware_.run(command_, verdict, devcmd_.window));
    devcmd_.done = htole32(1);
}

void Nic::write_doorbell(uint64_t offset, Bytes from) {
    if (from.size() != sizeof(uint64_t) || offset % sizeof(uint64_t))
        return chip_.violation("doorbell-width", from.size(), " bytes at ", std::hex, offset);
    const Doorbell doorbell(QueueType(offset % doorbell_alias_stride / sizeof(uint64_t)),
                            offset / page_size - uint64_t{hardware_lif} * chip_.options.doorbell_pages,
                            le64toh(load<uint64_t>(from)));
    if (doorbell.type < QueueType::rdma_admin)
        lif_.ring(doorbell);
    else
        rdma_.ring(doorbell);
}

void Nic::write_cmb(uint64_t offset, Bytes from) {
    const uint64_t window = offset / cmb_size, start = offset % cmb_size, end = start + from.size();
    if (window >= (chip_.options.offers_express() ? IONIC_CMB_KINDS : 1))
        return chip_.violation("cmb-range", "no window at ", std::hex, offset);
    if (!chip_.cmb.write(start, from) || window == IONIC_CMB_PLAIN) return;

    // Storing the last byte of a WQE through an express window rings its doorbell.
    const uint64_t stride = uint64_t{64} << (window - IONIC_CMB_EXPRESS_64);
    for (uint64_t wqe = start - start % stride; wqe + stride <= end; wqe += stride) rdma_.ring_express(wqe, stride);
}

void Nic::deliver(Bytes frame) {
    if (resting_ || !lif_.accepts(frame)) return;
    if (!rdma_.receive(frame)) lif_.receive(frame);
}

}  // namespace ionic::model
