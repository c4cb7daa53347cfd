#pragma once

#include <string_view>

#include "model/change.h"

namespace dirwatch {

/// The last thing that inotify said of a file.
enum class LastSeen : uint8_t {
  Nothing,  ///< A look found it, or its events were lost.
  Created,  ///< It may be a link, or its creator may have yet to write.
  Written,  ///< A close should follow.
  Closed,   ///< After writing, under this name or the one before.
  Placed,   ///< Renamed into place, or already taken as finished, though no close was seen.
};

/// What is known of a file's writers.
struct Evidence {
  sys::Writer writer = sys::Writer::Unknown;  ///< What a lease says.
  LastSeen last_seen = LastSeen::Nothing;
  bool is_polled = false;
  bool is_blank = false;  ///< Empty and with one name, as a file is while it is being created.
  Duration quiet{};       ///< How long it is known not to have changed.
  Duration age{};         ///< How long ago its ctime is, if that says more than `quiet`.
  FileSystem file_system{};
  bool is_regular = true;       ///< If not, it is a symlink or a bare directory, and has no writer.
  bool is_old = false;          ///< Its ctime is over kLongQuiet ago, so nobody has looked closer.
  bool is_placeholder = false;  ///< See sys::FileInfo.
  bool was_renamed = false;     ///< It came by a rename, and has not been written since.
  bool may_be_nfs = false;      ///< In an exported directory, nothing shows a local writer.
  bool may_be_open = false;     ///< See sys::Probe.
  bool is_opened = false;       ///< An open was seen, and no close since. See OpenFiles.
  bool has_marker = false;      ///< A companion was written after it.
  bool is_folder = false;       ///< It stands for all the files of a --folders unit.
  uint8_t reopenings = 0;       ///< How often it was opened again while it waited.

  static Evidence of(const sys::Probe& probe, const FileSystem& file_system, LastSeen last_seen,
                     Duration quiet);
  /// For a file that has been reported. `quiet` counts only if it has changed since.
  static Evidence of(const sys::Probe& probe, const Change& reported, Duration quiet);
};

/// How much quiet the user asks for, and what is at stake.
struct FinishPolicy {
  std::optional<Duration> settle = 0s;  ///< Empty for the default waits.
  Duration poll_interval{};
  bool takes_files = false;  ///< A finished file is moved or deleted.
  Duration folder_settle{};  ///< A folder needs this much quiet in any case.
  /// The default wait of a guess, if it is to end the run, since an exit cannot be taken back.
  Duration final_guess{};
  bool takes_unfinished = false;  ///< No writer is waited for.
};

/// What stands between a file and its report.
enum class Needs : uint8_t {
  Nothing,      ///< It is finished.
  NewLook,      ///< It has changed since it was last looked at.
  Moment,       ///< A moment's quiet, which is worth waiting for before an exit.
  DefaultWait,  ///< The rest of a default wait, which a single scan sits out.
  Settling,     ///< The quiet that --settle asks for.
  Age,          ///< The age that --min-age asks for.
  Close,        ///< Its writer has to be done with it.
  Content,      ///< It is a placeholder, which has to be filled or replaced.
};

struct Verdict {
  Needs needs = Needs::Nothing;
  std::string_view reason{};  ///< Follows the path in a sentence: "is still open for writing".
  Duration wait{};            ///< If it is not finished, when to look again.
  bool is_guess = false;      ///< It is finished, but neither a close nor a lease proves that.

  bool finished() const { return needs == Needs::Nothing; }
  /// Whether it waits for a time of dirwatch's own choosing, which is soon over.
  bool is_worth_waiting_for() const {
    return needs == Needs::Moment || needs == Needs::DefaultWait;
  }
  bool needs_only_quiet() const {
    return is_worth_waiting_for() || needs == Needs::NewLook || needs == Needs::Settling;
  }
};

/// The default wait for a file that was closed, since its writer may come back to resume.
constexpr Duration kShortWait = 2s;
/// The default wait where a writer cannot be seen. The client of a share keeps its writes to
/// itself for up to 35 seconds.
constexpr Duration kLongWait = 40s;
/// The default wait of a guess that ends a run, unless the run has less than twice as long.
constexpr Duration kFinalGuess = 10s;
/// A scanned file whose ctime is older than this is not worth the cost of a look for a writer.
constexpr Duration kLongQuiet = 1h;

/// Most files are closed within this time, so none is looked at sooner or more often.
constexpr Duration kFirstLook = 50ms;

constexpr std::string_view kOpenForWriting = "is still open for writing";

/// Decides every wait. The table in dirwatch(7), under DEFAULT WAITS, says the same in words.
Verdict judge(const Evidence& evidence, const FinishPolicy& policy = {});

}  // namespace dirwatch
