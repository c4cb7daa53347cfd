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

/// Whether a close or a lease shows that the writer is done. An NFSv3 upload has no writer on the
/// server between two requests, and may get a close after any of them. Local writers are told from
/// such uploads only by their timing, which is too weak a sign to take a file away on.
bool is_proven(const Evidence& evidence, const FinishPolicy& policy) {
  const FileSystem& file_system = evidence.file_system;
  if (file_system.is_exported() && (evidence.may_be_nfs || policy.takes_files)) return false;
  return evidence.writer == sys::Writer::None ||
         (evidence.last_seen == LastSeen::Closed && !evidence.is_opened && !file_system.is_remote);
}

Duration default_wait(const Evidence& evidence, const FinishPolicy& policy) {
  const bool has_proof = is_proven(evidence, policy);
  const bool may_be_cached = evidence.file_system.is_nfs() || evidence.may_be_open;
  if (!has_proof && !evidence.has_marker && (policy.takes_files || may_be_cached)) return kLongWait;
  // A name that is created with its content in place is a hard link, and as good as a rename.
  const bool came_whole =
      evidence.was_renamed || (evidence.last_seen == LastSeen::Created && !evidence.is_blank);
  if (!policy.takes_files) {
    return has_proof || came_whole || evidence.has_marker ? 0s : policy.final_guess;
  }
  if (has_proof && (came_whole || evidence.file_system.is_remote)) return 0s;
  return evidence.has_marker ? kShortWait
                             : std::min(doubled(kShortWait, evidence.reopenings), kLongWait);
}

}  // namespace

Evidence Evidence::of(const sys::Probe& probe, const FileSystem& file_system, LastSeen last_seen,
                      Duration quiet) {
  const sys::FileInfo& info = probe.info;
  return {.writer = probe.writer,
          .last_seen = last_seen,
          .is_blank = info.type == FileType::File && info.size == 0 && info.links == 1,
          .quiet = quiet,
          .file_system = file_system,
          .is_regular = info.type != FileType::Symlink,
          .is_placeholder = info.is_placeholder()};
}

Evidence Evidence::of(const sys::Probe& probe, const Change& reported, Duration quiet) {
  const bool is_same = reported.stamp.same_version(Stamp::of(probe.info, reported.file_system));
  const bool was_proven = is_same && !reported.is_guess;
  Evidence evidence =
      of(probe, reported.file_system, is_same ? LastSeen::Placed : LastSeen::Nothing, quiet);
  // The proof that the watcher had holds for as long as the version does.
  if (was_proven && probe.writer == sys::Writer::Unknown) evidence.writer = sys::Writer::None;
  evidence.is_blank = evidence.is_blank && !is_same;
  evidence.was_renamed = is_same && reported.kind == EventKind::MovedTo;
  evidence.may_be_nfs = !was_proven;
  evidence.reopenings = reported.reopenings;
  return evidence;
}

Verdict judge(const Evidence& evidence, const FinishPolicy& policy) {
  if (policy.takes_unfinished) return {Needs::Nothing, "is taken as it is"};
  const Duration quiet = evidence.quiet;
  const Duration age = std::max(quiet, evidence.age);
  const LastSeen last = evidence.last_seen;
  const bool has_proof = is_proven(evidence, policy);
  const auto finished = [&](std::string_view reason) {
    return Verdict{Needs::Nothing, reason, 0s,
                   !has_proof && !(evidence.is_folder && evidence.has_marker)};
  };

  const Duration next_look = std::clamp(quiet, kFirstLook, kLongestLookInterval);
  if (evidence.is_placeholder) return {Needs::Content, "is empty and has mode 000", next_look};
  if (evidence.writer == sys::Writer::Present) return {Needs::Close, kOpenForWriting, next_look};
  const bool has_lease = evidence.writer == sys::Writer::None;
  const bool awaits_close =
      !has_lease && (last == LastSeen::Written || (last == LastSeen::Created && evidence.is_blank));
  if (awaits_close && quiet < kQuietIfUnclosed) {
    return {Needs::Close, "is being written and has not been closed", kQuietIfUnclosed - quiet};
  }
  const Duration settle = evidence.is_folder ? policy.folder_settle : policy.settle.value_or(0s);
  if (age < settle && !evidence.is_old) {
    if (policy.settle) return {Needs::Settling, "is younger than --settle", settle - age};
    return {Needs::DefaultWait, "has not been quiet for five seconds", settle - age};
  }
  if (!evidence.is_regular) return {Needs::Nothing, "cannot have a writer"};
  if (evidence.is_old) return finished("was last changed over an hour ago");
  if (evidence.is_polled && quiet < policy.poll_interval) {
    return {Needs::Moment, "awaits a second poll", policy.poll_interval - quiet};
  }
  if (const Duration needed = policy.settle ? 0s : default_wait(evidence, policy); age < needed) {
    if (evidence.is_opened && !has_proof && last == LastSeen::Closed) {
      // No event wakes the watcher for a reader's close, so the looks go on as for a writer.
      return {Needs::DefaultWait, "may still be open in some program",
              std::min(needed - age, next_look)};
    }
    return {Needs::DefaultWait,
            has_proof || evidence.has_marker ? "may yet be opened again"
            : needed == kLongWait
                ? "has not been quiet for 40 seconds"
                : "has a writer that cannot be seen, and has not been quiet for long enough",
            needed - age};
  }
  if (evidence.is_polled) return finished("has not changed between polls");
  if (last == LastSeen::Closed) return finished("was closed");
  if (has_lease && evidence.is_blank && last != LastSeen::Placed && quiet < kOpening)
    return {Needs::Moment, "has only just been created", kOpening - quiet};
  if (has_lease) return finished("has no writer");
  if (last == LastSeen::Placed) return finished("was put in place");
  if (awaits_close) return finished("was never closed, but has been quiet for five minutes");
  if (quiet < kQuietIfUnseen)
    return {Needs::Moment, "has not been quiet for a second", kQuietIfUnseen - quiet};
  return finished(age < kLongWait ? "has been quiet for a second"
                                  : "has been quiet for 40 seconds");
}

}  // namespace dirwatch
