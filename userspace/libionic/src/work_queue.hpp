// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The shape and the memory of a send, receive or shared receive queue.
#pragma once

#include "domain.hpp"

namespace ionic {

struct QueueNeeds {
    uint32_t requests;
    uint32_t sges;
    uint32_t inline_bytes;
    uint8_t cmb;           // IONIC_CMB_*
    bool express_offered;  // for this kind of queue
    bool fills_64_bytes;   // some WQE leaves no room for an express doorbell in 64 bytes
};

class WorkQueue {
public:
    // Before the kernel's command. Gives 0 or an errno.
    [[nodiscard]] int allocate(Domain& domain, RingKind kind, const QueueNeeds& needs);

    [[nodiscard]] const ionic_qdesc& descriptor() const { return memory_.descriptor(); }
    [[nodiscard]] uint8_t spec() const { return spec_; }
    [[nodiscard]] uint8_t cmb_request() const { return cmb_; }

    struct Grant {
        uint8_t cmb;
        uint64_t cmb_offset;
        uint8_t qtype;
        uint64_t doorbell_word;
    };

    // After it: readies `ring` for the placement that the kernel granted. Gives 0 or an errno.
    [[nodiscard]] int start(Domain& domain, const Grant& grant, detail::WorkRing& ring);

    [[nodiscard]] uint32_t max_inline() const;
    [[nodiscard]] bool express() const { return cmb_ & IONIC_CMB_EXPDB; }

    // Leaves the doorbell to the application, or takes it back. An express queue cannot be muted.
    void mute(detail::WorkRing& ring, bool muted);

private:
    RingMemory memory_;
    Mapping cmb_pages_;
    volatile uint64_t* doorbell_ = nullptr;
    uint64_t unheard_ = 0;
    uint8_t cmb_ = 0;  // asked for, and then granted
    uint8_t spec_ = 0;
    uint8_t sges_ = 0;
};

}  // namespace ionic
