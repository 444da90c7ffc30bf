// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A QP's standing in its CQs. Each call keeps pollers out while it works.
#pragma once

#include <ionic/detail/state.hpp>

namespace ionic {

// Gives false if memory is short. leave_cqs() undoes it either way.
[[nodiscard]] bool join_cqs(detail::QueuePairState& qp);

// For a QP that the device has destroyed or reset: none of its completions is reported afterwards.
void leave_cqs(detail::QueuePairState& qp);
void restart_in_cqs(detail::QueuePairState& qp);

// For a QP that software has moved to ERR, so that no number of them can overflow a CQ that nobody polls.
void drop_crowding_markers(detail::QueuePairState& qp);

// For a UD QP that has been moved to RTS, perhaps from SQE.
void resume_sends(detail::QueuePairState& qp);

}  // namespace ionic
