#pragma once

#include <optional>

#include "model/change.h"

namespace dirwatch {

/// What became of a change. Records are printed from receipts, and the state stores nothing else
/// about files. Those of one path come in the order of their changes.
struct Receipt {
  enum class Outcome : uint8_t {
    Done,     ///< Its record is due, and its command or output has succeeded.
    Failed,   ///< For good. The next run tries again, unless the file has been taken away.
    Noted,    ///< It is not for the user: a baseline, or an event that is not selected.
    Skipped,  ///< Its file has gone, or is left for the next run. There is nothing to store.
    Retimed,  ///< Only the mtime was set, on the version that had `former_mtime`.
  };
  /// What became of the file.
  enum class Fate : uint8_t {
    Stays,
    Taken,    ///< Moved or deleted by dirwatch, so there is nothing left to remember.
    Stuck,    ///< Failed, but only the move or deletion did, so only that is left to do.
    Changed,  ///< It has changed since, so what is there now is yet to be delivered.
  };

  Change change;
  Outcome outcome = Outcome::Noted;
  Fate fate = Fate::Stays;
  WallTime former_mtime{};
  std::string batch{};  ///< Its label; empty if there are no batches.

  uint64_t attempts = 0;  ///< 0 if the record is all that there was to deliver.
  WallTime time{};        ///< When that work ended.
  Duration took{};
  std::optional<int> exit_status{};
  std::string error{};        ///< The step that failed, and the cause.
  std::string stderr_tail{};  ///< The last that a command which failed has said.
  std::string moved_to{};
  std::shared_ptr<const Change> output{};  ///< The file that --output-dir made of it.
  std::string plan{};  ///< In a dry run, the lines that take the place of its record.

  /// Where the file now lies.
  const std::string& place() const { return moved_to.empty() ? change.path : moved_to; }
};

/// Something that waits or is waited for, and why: "out/b", "is still open for writing".
struct Obstacle {
  std::string subject;
  std::string reason;
  WallTime since{};  ///< For a file in delivery: when it began to wait, for whatever reason.
};

/// A change that waits for its receipt. One that has no path marks the end of a scan.
struct Entry {
  static Entry scan_end() { return {{}, Receipt::Outcome::Noted}; }

  Change change;
  /// Done for one that is to be worked on. The others only keep their order.
  Receipt::Outcome outcome = Receipt::Outcome::Done;
  WallTime former_mtime{};
  /// No event has made it, so it gives way to one that comes.
  bool is_provisional = false;
  bool is_heard = false;  ///< The record of its path has taken it in.
  uint64_t turn = 0;

  bool is_work() const { return outcome == Receipt::Outcome::Done; }
  bool is_scan_end() const { return change.path.empty(); }
  Receipt receipt() && {
    return {.change = std::move(change), .outcome = outcome, .former_mtime = former_mtime};
  }
};

}  // namespace dirwatch
