// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "ethernet/link.hpp"

#include "pci/identity.hpp"

namespace ionic::model {
namespace {

constexpr std::chrono::milliseconds longest_outage(20);

}  // namespace

Link::Link(Chip& chip, std::optional<EthernetQueue>& notify_queue)
    : chip_(chip),
      notify_queue_(notify_queue),
      config_(port_identity().config),
      flapper_(chip.scheduler, [this] { flap(); }) {}

void Link::attach_port_page(uint64_t address) {
    require(address && address % page_size == 0, IONIC_RC_BAD_ADDRESS, "port info page");
    port_page_ = address;
    claims_.clear();
    chip_.claim(address, sizeof(ionic_port_info), claims_);
    write_pages();
}

void Link::detach_port_page() {
    port_page_ = 0;
    claims_.clear();
}

void Link::configure(const ionic_port_config& config) {
    config_ = config;
    write_pages();
    change(enabled_, config.state != IONIC_PORT_ADMIN_DOWN);
}

void Link::write_pages() {
    const uint8_t state = up() ? IONIC_LINK_UP : IONIC_LINK_DOWN;
    const uint32_t speed = htole32(up() ? link_speed : 0);
    if (port_page_) {
        const ionic_port_info page{.config = config_,
                                   .speed = speed,
                                   .link = state,
                                   .link_down_count = htole16(times_down_),
                                   .module_state = IONIC_MODULE_READ,
                                   .medium = IONIC_MEDIUM_COPPER,
                                   .module_kind = htole16(IONIC_MODULE_400G_CR4)};
        chip_.host.write(port_page_, bytes_of(page));
    }
    if (chip_.lif_info) {
        const ionic_lif_info page{.last_event = htole64(last_event_),
                                  .link = htole16(state),
                                  .speed = speed,
                                  .link_down_count = htole16(times_down_),
                                  .stats = chip_.stats};
        chip_.host.write(chip_.lif_info, bytes_of(page));
    }
}

void Link::change(bool& condition, bool value) {
    const bool was_up = up();
    condition = value;
    if (up() == was_up) return;
    times_down_ += was_up;
    notify({.code = htole16(IONIC_NOTIFY_LINK),
            .link = htole16(up() ? IONIC_LINK_UP : IONIC_LINK_DOWN),
            .speed = htole32(up() ? link_speed : 0)});
}

void Link::announce_reset() { notify({.code = htole16(IONIC_NOTIFY_RESET)}); }

void Link::notify(ionic_notify_event event) {
    const auto send = [this](ionic_notify_event& entry) {
        entry.id = htole64(++last_event_);
        write_pages();
        if (notify_queue_ && notify_queue_->enabled()) notify_queue_->notify(entry);
    };
    if (chip_.faults.strike(Fault::nonsense_events, chip_.options.nonsense_event)) {
        ionic_notify_event nonsense = event;
        chip_.faults.garble(writable_bytes_of(nonsense).subspan(sizeof nonsense.id));
        send(nonsense);
    }
    send(event);
}

void Link::restart_flapping() {
    change(steady_, true);
    flapper_.cancel();
    if (chip_.options.flap && chip_.faults.apply)
        flapper_.wake_after(chip_.faults.random.up_to(2 * std::chrono::milliseconds(chip_.options.flap)));
}

void Link::flap() {
    if (!steady_) return restart_flapping();
    chip_.faults.count(Fault::flaps);
    change(steady_, false);
    flapper_.wake_after(chip_.faults.random.up_to(longest_outage));
}

}  // namespace ionic::model
