#pragma once

#include <cstdint>

namespace dirwatch {

/// Where a run is in its life. Whether it is stopped is the user's wish, and outlasts any phase.
enum class Phase : uint8_t {
  Delayed,  ///< By --init-delay.
  Running,
  Flushing,    ///< The wait is over. The run ends when delivery is through, retries and all.
  Salvaging,   ///< After a failure, what was delivered is saved, so that it is not repeated.
  BackingOff,  ///< A reset waits for its time, and for the commands to be gone.
  Rewinding,   ///< A reset opens the output again, and reads the state.
  Rescanning,  ///< A reset's scan against the last checkpoint.
  Halted,      ///< Resets have not helped.
  CatchingUp,  ///< The last look: a file that was closed before the end belongs to this run.
  Draining,    ///< Running commands finish, and records are written.
  Closing,     ///< Delivery ends its batches and tidies up.
  Aborting,    ///< Commands have been told to end.
  Saving,      ///< The last checkpoint.
  Over,
};

constexpr unsigned phases(auto... each) {
  return ((1U << static_cast<unsigned>(each)) | ...);
}

/// Files are watched and delivered.
constexpr unsigned kWorking = phases(Phase::Running, Phase::Flushing, Phase::Rescanning);
/// Delivery has been dropped, until a reset makes a new one.
constexpr unsigned kSuspended =
    phases(Phase::Salvaging, Phase::BackingOff, Phase::Rewinding, Phase::Halted);
constexpr unsigned kResetting =
    phases(Phase::Salvaging, Phase::BackingOff, Phase::Rewinding, Phase::Rescanning);
constexpr unsigned kExiting = phases(Phase::CatchingUp, Phase::Draining, Phase::Closing,
                                     Phase::Aborting, Phase::Saving, Phase::Over);

/// The phases from which a run can come to `phase`.
constexpr unsigned phases_before(Phase phase) {
  using enum Phase;
  switch (phase) {
    case Delayed: break;
    case Running: return phases(Delayed, Rescanning);
    case Flushing: return phases(Running);
    case Salvaging:
    case CatchingUp: return kWorking;
    case BackingOff: return kWorking | kSuspended;
    case Rewinding: return phases(BackingOff);
    case Rescanning: return phases(Rewinding);
    case Halted: return kSuspended;
    case Draining: return kWorking | kSuspended | phases(Delayed, CatchingUp);
    case Closing: return phases(Draining);
    case Aborting: return phases(CatchingUp, Draining, Closing, Aborting);
    case Saving: return phases(Closing, Aborting);
    case Over: return phases(Saving);
  }
  return 0;
}

}  // namespace dirwatch
