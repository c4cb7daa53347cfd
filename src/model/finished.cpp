#include "model/finished.h"

#include <algorithm>

namespace dirwatch {
namespace {

/// A writer that came by another name leaves no event when it goes, so the looks go on.
constexpr Duration kLongestLookInterval = 2s;
/// A new file is in its directory a moment before its creator counts as a writer.
constexpr Duration kOpening = 250ms;
// Without a lease: the quiet that is asked of a file that nobody was seen to write, and of one
// that was seen being written and never closed.
constexpr Duration kQuietIfUnseen = 1s;
constexpr Duration kQuietIfUnclosed = 5min;

}  // namespace

Evidence Evidence::of(const sys::Probe& probe, LastSeen last_seen, Duration quiet) {
  const sys::FileInfo& info = probe.info;
  return {.writer = probe.writer,
          .last_seen = last_seen,
          .is_blank = info.type == FileType::File && info.size == 0 && info.links == 1,
          .quiet = quiet};
}

Evidence Evidence::of(const sys::Probe& probe, const Change& reported, Duration quiet) {
  const bool is_same = reported.stamp.same_version(Stamp::of(probe.info, reported.file_system));
  const LastSeen if_same = reported.is_guess ? LastSeen::Placed : LastSeen::Closed;
  Evidence evidence = of(probe, is_same ? if_same : LastSeen::Nothing, quiet);
  evidence.is_blank = false;
  return evidence;
}

Verdict judge(const Evidence& evidence, const FinishPolicy& policy) {
  using enum Verdict::State;
  const Duration quiet = evidence.quiet;
  const LastSeen last = evidence.last_seen;
  const auto until = [&](Duration needed, Verdict::State state, std::string_view reason) {
    return Verdict{.state = state, .reason = reason, .wait = needed - quiet};
  };
  const auto guess = [](std::string_view reason) { return Verdict{Finished, reason, true}; };

  if (evidence.writer == sys::Writer::Present) {
    return until(quiet + std::clamp(quiet, kFirstLook, kLongestLookInterval), Held,
                 kOpenForWriting);
  }
  const bool has_lease = evidence.writer == sys::Writer::None;
  const bool awaits_close =
      !has_lease && (last == LastSeen::Written || (last == LastSeen::Created && evidence.is_blank));
  if (awaits_close && quiet < kQuietIfUnclosed) {
    return until(kQuietIfUnclosed, Held, "is being written and has not been closed");
  }
  if (const Duration age = std::max(quiet, evidence.age); age < policy.settle) {
    return until(quiet + policy.settle - age, Held, kYoungerThanSettle);
  }
  if (evidence.is_polled) {
    return quiet < policy.poll_interval ? until(policy.poll_interval, Soon, "awaits a second poll")
                                        : guess("has not changed between polls");
  }
  if (last == LastSeen::Closed) return {Finished, "was closed"};
  if (has_lease) {
    return evidence.is_blank && last != LastSeen::Placed && quiet < kOpening
               ? until(kOpening, Soon, "has only just been created")
               : Verdict{Finished, "has no writer"};
  }
  if (last == LastSeen::Placed) return guess("was put in place");
  if (awaits_close) return guess("was never closed, but has been quiet for five minutes");
  return quiet < kQuietIfUnseen ? until(kQuietIfUnseen, Soon, "has not been quiet for a second")
                                : guess("has been quiet for a second");
}

}  // namespace dirwatch
