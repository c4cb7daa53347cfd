#pragma once

#include "control/messages.h"
#include "run/lifecycle.h"

namespace dirwatch {

/// Answers status, health or metrics, from memory.
Reply report(Verb question, const Config& config, const Pipeline& pipeline,
             const Lifecycle& lifecycle, Instant now);

/// The reply to what cannot be done during a halt.
Reply halted(const Lifecycle& lifecycle);

}  // namespace dirwatch
