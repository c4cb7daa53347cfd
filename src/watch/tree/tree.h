#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "model/file_table.h"
#include "model/hold.h"
#include "sys/error.h"
#include "watch/disk/listing.h"
#include "watch/disk/location.h"
#include "watch/listener.h"
#include "watch/options.h"

namespace dirwatch {

struct Root;

/// The value of a key; null if the map has none.
auto* find_in(auto& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

template <typename Multimap, typename Key, typename Value>
void erase_pair(Multimap& map, const Key& key, Value value) {
  const auto [first, last] = map.equal_range(key);
  const auto found = std::find_if(first, last, [&](const auto& it) { return it.second == value; });
  if (found != last) map.erase(found);
}

/// A file that may be unfinished. Only Holds makes and changes one.
struct HeldFile {
  /// By their next looks. Files that are due at the same time keep the order in which they became
  /// so.
  using Schedule = std::multimap<Instant, const HeldFile*>;

  Directory* directory = nullptr;
  std::string_view name{};
  Schedule::iterator turn{};
  Hold hold{};

  Obstacle obstacle() const;
};

/// One directory below a PATH, as it was last seen.
struct Directory {
  Directory(Root& root, Directory* parent, std::string_view name)
      : root(root), parent(parent), name(name) {}

  Root& root;
  Directory* const parent;  ///< Null at the top.
  const std::string name;
  FileTable files;
  std::map<std::string_view, std::unique_ptr<Directory>> children;
  std::map<std::string, Link, std::less<>> links;  ///< With --follow.
  std::map<std::string, HeldFile, std::less<>> holds;
  std::unique_ptr<Obstacle> left;  ///< The first file that a single scan has left to the next run.
  uint64_t device = 0;             ///< 0 until it is listed.
  uint64_t author_id = 0;          ///< What Authors knows it by.
  uint64_t poll_order = 0;         ///< What the PollSchedule knows it by.
  uint32_t scan = 0;               ///< The number of the last scan that listed it.
  int wd = 0;                      ///< 0 when it has no watch.
  int error = 0;                   ///< Why it could not be read; the user has been told.
  uint32_t held = 0;               ///< Files in it or below it.
  bool polled = false;
  FileSystem file_system{};
  bool mount_gone = false;  ///< It once lay on a mount that is not there now.
  bool told_of_long_paths = false;

  bool is_unreadable() const { return error != 0 && !sys::is_absent(error); }
  Directory* child(std::string_view child_name) const;
  const Link* link(std::string_view link_name) const { return find_in(links, link_name); }
  const Hold* hold(std::string_view file_name) const;
  /// One of its files that is held and is of age for --min-age by that time, or else `left`.
  std::optional<Obstacle> obstacle(Instant of_age_by) const;
  /// The last symlink on the way to it from the PATH; null if there is none.
  std::shared_ptr<const Detour> detour() const;
  /// Its place, with no symlink in it.
  std::string real_path() const;
  Directory& child_or_new(std::string_view child_name);
  /// The directory at a path below this one, which is added if the tree lacks it.
  Directory& descend(std::string_view below);

  /// The path of `leaf` in this directory; without one, the directory's own, ending in a slash.
  std::string path(std::string_view leaf = {}) const;
  std::string path(const FileEntry& entry) const { return path(files.name(entry)); }
  /// The directory's own path, for messages.
  std::string shown_path() const;
  /// This directory and all below it, each before its children.
  std::vector<Directory*> subtree();
};

/// One name in a directory, for as long as an event or a look is being handled.
struct FileRef {
  Directory& directory;
  std::string_view name;
  std::string path = directory.path(name);

  FileEntry* entry() const { return directory.files.find(name); }
  const Hold* hold() const { return directory.hold(name); }
  Stamp stamp_of(const sys::FileInfo& info) const { return Stamp::of(info, directory.file_system); }
};

/// What becomes of the differences that a scan finds.
enum class ScanMode : uint8_t {
  Report,
  Absorb,  ///< They become the baseline.
};

/// One PATH.
struct Root {
  enum class Presence : uint8_t {
    Unlocated,  ///< Not looked for since watching last started.
    Missing,    ///< It leads nowhere, or cannot be followed.
    Abandoned,  ///< Lost, with no sync to pick it up again.
    Located,    ///< Its first scan at this location is still to come.
    InView,     ///< Scanned, so whatever is found from now on has just arrived.
  };

  Root(uint64_t id, std::string path, ScanMode mode, bool follows_links)
      : id(id), path(std::move(path)), follows_links(follows_links), mode(mode) {}

  const uint64_t id;  ///< Of two PATHs that cover a file, the one with the lower id reports it.
  const std::string path;
  const bool follows_links;
  ScanMode mode;  ///< For its next scan.
  Location location;
  std::vector<WatchedName> anchor_watches;  ///< One for each anchor, if it is watched at all.
  std::set<WatchedName> ignore_watches;
  Presence presence = Presence::Unlocated;
  bool may_overlap = false;   ///< Another PATH has led to, into or above it.
  bool is_available = false;  ///< As it was last counted.

  // These three describe the last thing that the PATH led to, and outlast its absence.
  std::shared_ptr<const Scope> scope;  ///< Null until it has led somewhere.
  bool is_file = false;                ///< If so, `top` is its parent, with that one entry.
  std::string prefix;                  ///< The path of `top`, ending in a slash.

  Directory top{*this, nullptr, ""};

  bool found() const { return presence == Presence::Located || presence == Presence::InView; }
  bool was_directory() const { return scope && !is_file; }
  sys::Follow follow() const {
    return is_file || follows_links ? sys::Follow::Yes : sys::Follow::No;
  }
  /// The part of one of its paths that a Scope is asked about.
  std::string_view below(std::string_view full) const { return full.substr(prefix.size() - 1); }
  /// One of its paths, without the symlinks in the PATH.
  std::string real_path_of(std::string_view full) const;
  /// The deepest known directory on the way to a path below the PATH, and whether that is all
  /// the way. What follows the last slash is not looked at.
  std::pair<Directory*, bool> reach(std::string_view below_path);
  CrawlTarget target(const Directory& directory, EventKind arrival = EventKind::Existing) const;

  /// watched, polled, scanning, missing or unreadable
  std::string_view condition() const;
};

/// The PATHs, each with all that is known below it.
class Tree {
 public:
  explicit Tree(const WatchOptions& options) : options_(options) {}

  Root& add(const std::string& path, ScanMode mode);
  void remove(Root& root);
  void relocate(Root& root, Location location);

  std::map<uint64_t, Root>& roots() { return roots_; }
  const std::map<uint64_t, Root>& roots() const { return roots_; }
  Root* find(uint64_t id) { return find_in(roots_, id); }
  Root& at(const std::string& path);
  /// How many are watched or polled.
  size_t available() const { return available_; }
  /// Keeps that true. It follows each change of a root's `presence`, or of its top's device or
  /// error.
  void recount(Root& root);
  /// One for each PATH that has the file's directory in its tree.
  std::vector<Directory*> directories_of(std::string_view path);
  /// Whether an earlier PATH covers the same file, and so reports it.
  bool is_covered_earlier(const Root& root, std::string_view path, FileType type) const;

  /// By path, the files whose delivery has failed and that are still in place. A new mode or owner
  /// may be the cure, so for these alone it is a change.
  std::map<std::string, Change, std::less<>> failed;
  /// The names of those in one directory. `prefix` ends in a slash.
  std::vector<std::string> failed_in(std::string_view prefix) const;

 private:
  const WatchOptions& options_;
  std::map<uint64_t, Root> roots_;
  std::multimap<std::string_view, Root*> by_path_;
  std::multimap<std::string_view, Root*> by_real_path_;
  uint64_t next_id_ = 0;
  size_t available_ = 0;
};

}  // namespace dirwatch
