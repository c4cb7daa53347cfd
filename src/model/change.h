#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/author.h"
#include "model/file_status.h"
#include "sys/path.h"

namespace dirwatch {

enum class EventKind : uint8_t {
  CloseWrite,
  MovedTo,
  Existing,
  Delete,
  MovedFrom,
  Deleted,
  Attrib,
  Modify,
};

constexpr std::string_view name_of(EventKind kind) {
  constexpr std::array kNames = {"CLOSE_WRITE", "MOVED_TO", "EXISTING", "DELETE",
                                 "MOVED_FROM",  "DELETED",  "ATTRIB",   "MODIFY"};
  return kNames[static_cast<size_t>(kind)];
}

constexpr std::string_view name_of(FileType type) {
  constexpr std::array kNames = {"file", "symlink", "dir", "other"};
  return kNames[static_cast<size_t>(type)];
}

/// How a change compares with what was reported before.
enum class Novelty : uint8_t { New, Changed, Renamed, Removed, Attributes, Writing };

constexpr std::string_view name_of(Novelty novelty) {
  constexpr std::array kNames = {"new", "changed", "renamed", "removed", "attributes", "writing"};
  return kNames[static_cast<size_t>(novelty)];
}

class EventSet {
 public:
  constexpr EventSet() = default;
  constexpr EventSet(std::initializer_list<EventKind> kinds) {
    for (const EventKind kind : kinds) always_ = kinds_ |= bit(kind);
  }

  /// The same events, but only when they have this novelty.
  constexpr EventSet only(Novelty novelty) const {
    EventSet set;
    set.kinds_ = kinds_;
    set.novelties_ = bit(novelty);
    return set;
  }

  constexpr bool empty() const { return kinds_ == 0; }
  /// Whether some events of this kind are selected.
  constexpr bool has(EventKind kind) const { return (kinds_ & bit(kind)) != 0; }
  constexpr bool overlaps(EventSet other) const { return (kinds_ & other.kinds_) != 0; }
  constexpr bool selects(EventKind kind, Novelty novelty) const {
    return (always_ & bit(kind)) != 0 || (has(kind) && (novelties_ & bit(novelty)) != 0);
  }
  constexpr bool goes_by_novelty() const { return kinds_ != always_; }
  constexpr void add(EventSet other) {
    kinds_ |= other.kinds_;
    always_ |= other.always_;
    novelties_ |= other.novelties_;
  }

 private:
  static constexpr unsigned bit(EventKind kind) { return 1U << static_cast<unsigned>(kind); }
  static constexpr unsigned bit(Novelty novelty) { return 1U << static_cast<unsigned>(novelty); }

  unsigned kinds_ = 0;
  unsigned always_ = 0;  ///< Those of them that are selected whatever their novelty.
  unsigned novelties_ = 0;
};

constexpr EventSet kAdded{EventKind::CloseWrite, EventKind::MovedTo, EventKind::Existing};
constexpr EventSet kRemoved{EventKind::Delete, EventKind::MovedFrom, EventKind::Deleted};
/// These tell of a file without bringing a finished version of it, or taking one away.
constexpr EventSet kNotices{EventKind::Attrib, EventKind::Modify};

/// XXH3-128 of a file's bytes.
using ContentHash = std::array<uint64_t, 2>;

/// One thing that happened to one path, as the watcher saw it.
struct Change {
  EventKind kind = EventKind::Existing;
  FileType type = FileType::File;
  Novelty novelty = Novelty::New;
  FileSystem file_system{};
  bool may_probe = false;  ///< Whether a lease may be used to look for writers.
  bool is_guess = false;   ///< Neither a close nor a lease has shown that its writer is done.
  bool is_root = false;    ///< The file is itself a PATH.
  bool was_known = false;  ///< A file was reported under this name, before this change.
  bool is_repeat = false;  ///< This run has already reported a version of the file.
  uint8_t reopenings = 0;  ///< How often it was opened again while it waited.
  uint32_t below_at = 0;   ///< Where, in `path`, the part below PATH starts.
  std::string path{};
  std::string from{};  ///< The old path of a renamed file.
  Stamp stamp{};
  std::optional<ContentHash> hash{};
  std::optional<sys::Access> access{};  ///< When delivery last looked at it.
  FileStatus status{};
  WallTime time{};
  WallTime changed_at{};    ///< For what a scan has found, when it happened. Otherwise the epoch.
  Duration waited{};        ///< How long its file had waited at `time`, other than for --min-age.
  int64_t former_size = 0;  ///< As last reported. It holds only with takes_unfinished.
  std::shared_ptr<const Author> author{};  ///< With --who, if the process is known.

  /// For a file that no event has brought, which lies at or below the PATH `root`.
  static Change at(const std::string& root, std::string path, FileType type) {
    const bool is_root = path == root;
    const size_t below_at =
        is_root ? sys::directory_prefix(root).size() : sys::join(root, "").size();
    return {.type = type,
            .is_root = is_root,
            .below_at = static_cast<uint32_t>(below_at),
            .path = std::move(path)};
  }

  WallTime waiting_since() const { return time - waited; }
  std::string_view name() const { return sys::base_name(path); }
  std::string_view directory() const { return sys::parent_of(path); }
  std::string_view below() const { return std::string_view(path).substr(below_at); }
  /// The same after a slash, as filters take it.
  std::string_view slash_below() const { return std::string_view(path).substr(below_at - 1); }
  std::string_view root() const {
    return is_root ? path : sys::parent_of(std::string_view(path).substr(0, below_at));
  }
  /// A PATH is followed by name; a symlink below one is not followed.
  sys::Follow follow() const { return is_root ? sys::Follow::Yes : sys::Follow::No; }
  /// The half of a rename that leaves has no old path to give, so to a script it is a removal.
  Novelty reported_novelty() const { return kRemoved.has(kind) ? Novelty::Removed : novelty; }
  bool is_notice() const { return kNotices.has(kind); }
  bool is_added_file() const { return kAdded.has(kind) && type != FileType::Directory; }
};

}  // namespace dirwatch
