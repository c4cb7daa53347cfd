#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "model/stamp.h"
#include "sys/path.h"

namespace dirwatch {

enum class EventKind : uint8_t {
  CloseWrite,
  MovedTo,
  Existing,
  Delete,
  MovedFrom,
  Deleted,
};

constexpr std::string_view name_of(EventKind kind) {
  constexpr std::array kNames = {"CLOSE_WRITE", "MOVED_TO",   "EXISTING",
                                 "DELETE",      "MOVED_FROM", "DELETED"};
  return kNames[static_cast<size_t>(kind)];
}

constexpr std::string_view name_of(FileType type) {
  constexpr std::array kNames = {"file", "symlink", "dir", "other"};
  return kNames[static_cast<size_t>(type)];
}

class EventSet {
 public:
  constexpr EventSet() = default;
  constexpr EventSet(std::initializer_list<EventKind> kinds) {
    for (const EventKind kind : kinds) bits_ |= 1U << static_cast<unsigned>(kind);
  }

  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool has(EventKind kind) const { return overlaps({kind}); }
  constexpr bool overlaps(EventSet other) const { return (bits_ & other.bits_) != 0; }
  constexpr void add(EventSet other) { bits_ |= other.bits_; }

 private:
  unsigned bits_ = 0;
};

constexpr EventSet kAdded{EventKind::CloseWrite, EventKind::MovedTo, EventKind::Existing};
constexpr EventSet kRemoved{EventKind::Delete, EventKind::MovedFrom, EventKind::Deleted};

/// How a change compares with what was reported before.
enum class Novelty : uint8_t { New, Changed, Renamed, Removed };

constexpr std::string_view name_of(Novelty novelty) {
  constexpr std::array kNames = {"new", "changed", "renamed", "removed"};
  return kNames[static_cast<size_t>(novelty)];
}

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
  uint8_t reopenings = 0;  ///< How often it was opened again while it waited.
  uint32_t below_at = 0;   ///< Where, in `path`, the part below PATH starts.
  std::string path{};
  std::string from{};  ///< The old path of a renamed file.
  Stamp stamp{};
  std::optional<ContentHash> hash{};
  std::optional<sys::Access> access{};  ///< When delivery last looked at it.
  WallTime time{};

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
  bool is_added_file() const { return kAdded.has(kind) && type != FileType::Directory; }
};

}  // namespace dirwatch
