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

/// A file that has arrived or changed, from its first sighting until it is reported. Only advance()
/// fills one in.
struct Hold {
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

  // What is to be reported. With no `kind`, only a look can tell whether the file has changed.
  std::optional<EventKind> kind{};
  std::optional<Origin> origin{};

  // What the sightings have shown.
  LastSeen last_seen = LastSeen::Nothing;
  bool was_renamed = false;  ///< This and the next are as in Evidence.
  uint8_t reopenings = 0;
  bool has_waited = false;  ///< It has begun a default wait, so a further close is a reopening.
  WriterAt writer_at = WriterAt::Unknown;
  std::optional<Before> before{};  ///< Until a look shows whether that was a write.
  Seen seen{};

  // Its clocks.
  Instant since{};  ///< The first sighting. It is the epoch in a hold that has had none.
  Instant quiet_since{};
  Instant of_age_at{};  ///< When it is old enough for --min-age.

  // What follows from all that.
  Verdict verdict{Needs::NewLook, kJustChanged};
  Instant next_look = kNever;  ///< In a polled directory, the polls are the looks.
  bool delays_scan = false;    ///< A scan has seen it once, and one more look may be all it needs.

  bool awaits_close() const {
    return last_seen == LastSeen::Created || last_seen == LastSeen::Written;
  }
  /// The time that --min-age takes is no wait.
  Instant waiting_since() const { return std::max(since, of_age_at); }
};

/// All that can happen to a file until it is reported.
namespace sighting {

/// IN_CREATE.
struct Created {};
/// IN_MODIFY. `reported` is the version that the tree has as reported, if it has one.
struct Written {
  std::optional<Hold::Before> reported{};
};
/// IN_ATTRIB.
struct StatusSet {};
/// IN_MOVED_TO, for a file that is known to be unfinished.
struct RenamedOpen {
  LastSeen last_seen;
  std::optional<Origin> origin{};
  std::optional<Hold::Before> before{};
};
/// An event has shown that the name may have another version than the one that was reported.
struct Doubted {};
/// A failed file has got a new mode or owner, and is to be reported as it was before.
struct Mended {
  EventKind kind;
  bool was_guess;
};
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
    std::variant<sighting::Created, sighting::Written, sighting::StatusSet, sighting::RenamedOpen,
                 sighting::Doubted, sighting::Mended, sighting::EventsLost, sighting::Arrived,
                 sighting::Listed, sighting::Looked, sighting::PollEnded>;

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

/// The hold that follows from a sighting. For a file that is not held, it starts from `Hold{}`. If
/// the verdict is that the file is finished, it is to be reported, and the hold is over.
Hold advance(Hold hold, const Sighting& sighting, const Setting& setting);

}  // namespace dirwatch
