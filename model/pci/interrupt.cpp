// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/interrupt.hpp"

#include <utility>

#include "ionic-regs.h"

namespace ionic::model {

Interrupt::Interrupt(Scheduler& scheduler, const Credits& rule, std::function<void()> send_message)
    : rule_(rule), send_message_(std::move(send_message)), timer_(scheduler, [this] { update(); }) {}

void Interrupt::reset() {
    timer_.cancel();
    reload_ = credits_ = 0;
    pending_ = pending_without_credit_ = unearned_ = mask_on_assert_ = false;
    masked_ = true;
}

void Interrupt::raise() {
    credits_ = int16_t(credits_ + 1);
    pending_ = true;
    update();
}

void Interrupt::raise_for_rdma() {
    // Credits come back for events that earned none. After a change of rule, that debt would hide an event.
    const bool in_debt = std::exchange(unearned_, rule_ == Credits::ethernet);
    if (in_debt && !unearned_) credits_ = 0;
    if (!unearned_) return raise();
    pending_without_credit_ = true;
    update();
}

uint32_t Interrupt::read(size_t offset) const {
    switch (offset) {
    case offsetof(ionic_interrupt_regs, coalesce_reload):
        return reload_;
    case offsetof(ionic_interrupt_regs, mask):
        return masked_;
    case offsetof(ionic_interrupt_regs, credits):
        return uint16_t(credits_);
    case offsetof(ionic_interrupt_regs, mask_on_assert):
        return mask_on_assert_;
    default:
        return 0;
    }
}

void Interrupt::write(size_t offset, uint32_t value) {
    switch (offset) {
    case offsetof(ionic_interrupt_regs, coalesce_reload):
        reload_ = value & IONIC_COALESCE_MAX;
        break;
    case offsetof(ionic_interrupt_regs, mask):
        masked_ = value & 1;
        break;
    case offsetof(ionic_interrupt_regs, credits):
        return_credits(value & IONIC_CREDIT_COUNT);
        if (value & IONIC_CREDIT_RELOAD) reload_timer();
        if (value & IONIC_CREDIT_UNMASK) masked_ = false;
        break;
    case offsetof(ionic_interrupt_regs, mask_on_assert):
        mask_on_assert_ = value & 1;
        break;
    default:
        return;
    }
    update();
}

void Interrupt::return_credits(uint32_t count) {
    credits_ = int16_t(credits_ - count);
    // As a rule, returning some credits asks for another interrupt for the rest. Returning none does not,
    // since Linux's RDMA driver lets its count grow for ever.
    if (rule_ == Credits::level)
        pending_ = credits_ > 0;
    else if (count && rule_ != Credits::edge)
        pending_ = credits_ > 0 || (credits_ < 0 && pending_);
}

void Interrupt::reload_timer() {
    timer_.cancel();
    if (reload_) timer_.wake_after(std::chrono::microseconds(reload_ * microseconds_per_unit));
}

void Interrupt::update() {
    if (!(pending_ || pending_without_credit_) || masked_ || !timer_.idle()) return;
    pending_ = pending_without_credit_ = false;
    masked_ = mask_on_assert_;
    reload_timer();
    send_message_();
}

}  // namespace ionic::model
