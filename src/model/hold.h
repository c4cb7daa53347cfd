#pragma once

#include <optional>
#include <variant>

#include "model/finished.h"
#include "model/stat_filter.h"

namespace dirwatch {

/// The name and version that a reported file had before it was renamed.
struct Origin {
  std::string path;
  Stamp stamp;
};

constexpr std::string_view kJustChanged = "has only just changed";

/// What one look at a name has found.
struct Look {
  sys::Probe probe{};
  Stamp stamp{};
  bool is_opened = false;  ///< As in Evidence.
  /// The look may be out of date: an event for the file is waiting, or a write could go unseen.
  bool is_in_doubt = false;
};

/// How a file comes to be reported.
struct Arrival {
  std::optional<EventKind> kind{};  ///< With none, only a look can tell whether it has changed.
  Verdict verdict{Needs::NewLook, kJustChanged};
  Instant since{};         ///< The first sighting. It is the epoch in a hold that has had none.
  bool was_there = false;  ///< It changed before its PATH was watched.
  uint8_t reopenings = 0;  ///< As in Evidence.
  Instant of_age_at{};     ///< When it is old enough for --min-age.
  std::optional<Origin> origin{};  ///< If events show that it was renamed and not written since.

  /// The time that --min-age takes is no wait.
  Instant waiting_since() const { return std::max(since, of_age_at); }
};

/// A file that has arrived or changed, from its first sighting until it is reported. Only advance()
/// fills one in.
struct Hold : Arrival {
  /// How a file stood before an IN_MODIFY, which the kernel also sends when only an mtime is set.
  struct Before {
    Stamp stamp;
    LastSeen last_seen;
    bool has_later_ctime = false;  ///< A chmod or the like has followed.
  };
  /// What is kept of the last look. An event makes it void.
  struct Seen {
    Stamp stamp{};
    WallTime ctime{};
    sys::Writer writer = sys::Writer::Unknown;
    bool may_be_open = false;  ///< As the last look that asked an SMB server has found.
    uint64_t holes = 0;        ///< On SMB, they may be the only sign of a write.
    Duration head_start{};     ///< How old its ctime was when a scan found it on a polled mount.
    Instant polled_at{};
  };
  /// Where the writer of a file in an exported directory is.
  enum class WriterAt : uint8_t { Unknown, Here, Anywhere };

  // What the sightings have shown.
  LastSeen last_seen = LastSeen::Nothing;
  bool was_renamed = false;  ///< As in Evidence.
  bool has_waited = false;   ///< It has begun a default wait, so a further close is a reopening.
  WriterAt writer_at = WriterAt::Unknown;
  std::optional<Before> before{};  ///< Until a look shows whether that was a write.
  Seen seen{};
  Instant quiet_since{};

  // What follows from all that, beside the verdict.
  Instant next_look = kNever;  ///< In a polled directory, the polls are the looks.
  bool delays_scan = false;    ///< A scan has seen it once, and one more look may be all it needs.

  bool awaits_close() const {
    return last_seen == LastSeen::Created || last_seen == LastSeen::Written;
  }
};

/// All that can happen to a file until it is reported.
namespace sighting {

/// An event that brings no look: IN_CREATE, IN_MOVED_TO for a file that is known to be unfinished,
/// or a new mode or owner for one that has failed. A blank one says only that the name may have
/// another version than the one that was reported.
struct Touched {
  LastSeen last_seen = LastSeen::Nothing;
  std::optional<EventKind> kind{};
  std::optional<Origin> origin{};
  std::optional<Hold::Before> before{};
};
/// IN_MODIFY. `reported` is the version that the tree has as reported, if it has one.
struct Written {
  std::optional<Hold::Before> reported{};
};
/// IN_ATTRIB.
struct StatusSet {};
/// The kernel's queue has overflowed.
struct EventsLost {};
/// IN_CLOSE_WRITE or IN_MOVED_TO, with the look that was taken for it.
struct Arrived {
  EventKind kind;
  LastSeen last_seen;
  Look look;
  std::optional<Origin> origin{};
};
/// A scan or a poll has found a version that is not reported yet.
struct Listed {
  EventKind kind;
  bool just_arrived;  ///< Its times say nothing of whether it is finished.
  Look look;
};
/// The look that the hold has asked for.
struct Looked {
  Look look;
  bool is_news = true;  ///< If not, it is the version that was reported, but for its mtime.
};
/// A poll that began at `start` is over, whether or not it has listed the file.
struct PollEnded {
  Instant start;
};

}  // namespace sighting

using Sighting =
    std::variant<sighting::Touched, sighting::Written, sighting::StatusSet, sighting::EventsLost,
                 sighting::Arrived, sighting::Listed, sighting::Looked, sighting::PollEnded>;

/// The options that bear on holds.
struct HoldRules {
  FinishPolicy policy{};
  EventSet events = kAdded;
  StatFilter filter{};
  bool scan_only = false;
  bool has_companions = false;
};

/// Where and when a file is sighted.
struct Setting {
  const HoldRules& rules;
  FileSystem file_system{};
  bool is_polled = false;
  bool is_companion = false;  ///< No rule of age may hold it up.
  Instant now{};
  WallTime wall_time{};
};

/// The kernel's NFS server keeps a file open for two to four seconds after an NFSv3 client's write,
/// and closes it sooner only if a lease is asked for. So a close that comes sooner is a real one.
constexpr Duration kServerCloses = 1500ms;

/// Changes a hold for a sighting. For a file that is not held, it starts from `Hold{}`. If the
/// verdict is that the file is finished, it is to be reported, and the hold is over.
void advance(Hold& hold, const Sighting& sighting, const Setting& setting);

}  // namespace dirwatch
