// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/faults.hpp"

namespace ionic::model {
namespace {

constexpr size_t word_size = sizeof(uint32_t);

bool runs_out(uint32_t& countdown) {
    if (!countdown) return false;
    return --countdown == 0;
}

}  // namespace

bool Faults::roll(Fault fault, double share) {
    if (!apply || !random.chance(share)) return false;
    count(fault);
    return true;
}

Verdict Faults::judge(CommandKind kind, uint8_t opcode) {
    ++commands[size_t(kind)];
    if (!apply) return Verdict::run;
    const bool admin = kind == CommandKind::admin;
    const bool fails = runs_out(admin ? options_.fail_admin : options_.fail_command);
    const bool stalls = runs_out(admin ? options_.stall_admin_command : options_.stall_command);
    if (!fails && !stalls) return Verdict::run;
    last_hit = {kind, opcode};
    count(stalls ? Fault::stalled_commands : Fault::failed_commands);
    return stalls ? Verdict::wait : Verdict::fail;
}

// Near misses and extremes get past more checks than noise does.
void Faults::garble_word(WritableBytes bytes, size_t offset) {
    const auto truth = load<uint32_t>(bytes, offset);
    const std::array<uint32_t, 4> lies{0, ~0U, truth ^ 1U << random() % 32, uint32_t(random())};
    const uint32_t lie = lies[random() % lies.size()];
    store(bytes, offset, lie == truth ? ~truth : lie);
}

void Faults::garble_identity(WritableBytes identity) {
    for (size_t offset = 0; offset + word_size <= identity.size(); offset += word_size) {
        if (!strike(Fault::nonsense_identity, options_.nonsense_identity)) continue;
        garble_word(identity, offset);
        excuse(Excuse::interface);
    }
}

void Faults::garble(WritableBytes entry) {
    const size_t words = entry.size() / word_size;
    if (random() % 2) return garble_word(entry, random() % words * word_size);
    for (size_t word = 0; word < words; ++word) garble_word(entry, word * word_size);
}

}  // namespace ionic::model
