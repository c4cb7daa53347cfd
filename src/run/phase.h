#pragma once

#include <cstdint>
#include <optional>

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

enum class Trigger : uint8_t {
  Done,  ///< What the phase was there for has happened.
  Met,
  Failure,
  Reset,
  GiveUp,
  CutOff,  ///< By a signal or a clock.
  End,
  Abort,
};

constexpr unsigned phases(auto... each) {
  return ((1U << static_cast<unsigned>(each)) | ...);
}

constexpr bool is_among(Phase phase, unsigned set) {
  return (phases(phase) & set) != 0;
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

/// Empty if the trigger cannot come in that phase.
inline std::optional<Phase> phase_after(Phase phase, Trigger trigger) {
  using enum Phase;
  struct Transition {
    unsigned from;
    Trigger trigger;
    Phase to;
  };
  static constexpr Transition kTransitions[] = {
      {phases(Delayed, Rescanning), Trigger::Done, Running},
      {phases(Running), Trigger::Met, Flushing},

      {kWorking, Trigger::Failure, Salvaging},
      {kWorking | kSuspended, Trigger::Reset, BackingOff},
      {kSuspended, Trigger::GiveUp, Halted},
      {phases(BackingOff), Trigger::Done, Rewinding},
      {phases(Rewinding), Trigger::Done, Rescanning},

      {kWorking, Trigger::CutOff, CatchingUp},
      {kWorking | kSuspended | phases(Delayed, CatchingUp), Trigger::End, Draining},
      {phases(Draining), Trigger::Done, Closing},
      {phases(CatchingUp, Draining, Closing, Aborting), Trigger::Abort, Aborting},
      {phases(Closing, Aborting), Trigger::Done, Saving},
      {phases(Saving), Trigger::Done, Over},
  };
  for (const Transition& it : kTransitions) {
    if (it.trigger == trigger && is_among(phase, it.from)) return it.to;
  }
  return std::nullopt;
}

}  // namespace dirwatch
