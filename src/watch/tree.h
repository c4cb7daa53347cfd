#pragma once

#include <map>

#include "model/file_table.h"
#include "watch/location.h"
#include "watch/scan/crawl.h"

namespace dirwatch {

struct Root;

/// One directory below a PATH, as it was last seen.
struct Directory {
  Directory(Root& root, Directory* parent, std::string_view name)
      : root(root), parent(parent), name(name) {}

  Root& root;
  Directory* const parent;  ///< Null at the top.
  const std::string name;
  FileTable files;
  std::map<std::string_view, std::unique_ptr<Directory>> children;
  uint64_t device = 0;  ///< 0 until it is listed.
  uint32_t scan = 0;    ///< The number of the last scan that listed it.
  int wd = 0;           ///< 0 when it has no watch.
  int error = 0;        ///< Why it could not be read; the user has been told.
  bool polled = false;
  FileSystem file_system{};
  bool mount_gone = false;  ///< It once lay on a mount that is not there now.
  bool told_of_long_paths = false;

  Directory* child(std::string_view child_name) const;
  Directory& child_or_new(std::string_view child_name);

  /// The path of `leaf` in this directory; without one, the directory's own, ending in a slash.
  std::string path(std::string_view leaf = {}) const;
  /// The directory's own path, for messages.
  std::string shown_path() const;
  /// This directory and all below it, each before its children.
  std::vector<Directory*> subtree();
};

/// What becomes of the differences that a scan finds.
enum class ScanMode : uint8_t {
  Report,
  Absorb,  ///< They become the baseline.
};

/// One PATH.
struct Root {
  Root(uint64_t id, std::string path, ScanMode mode) : id(id), path(std::move(path)), mode(mode) {}

  const uint64_t id;  ///< Of two PATHs that cover a file, the one with the lower id reports it.
  const std::string path;
  ScanMode mode;  ///< For its next scan.
  Location location;
  std::vector<int> anchor_watches;  ///< As in Survey.
  bool surveyed = false;            ///< Since watching last started.
  bool in_view = false;    ///< Scanned at this location, so whatever is found now has just arrived.
  bool abandoned = false;  ///< Lost, with no sync to pick it up again.

  // These three describe the last thing that the PATH led to, and outlast its absence.
  std::shared_ptr<const Scope> scope;  ///< Null until it has led somewhere.
  bool is_file = false;                ///< If so, `top` is its parent, with that one entry.
  std::string prefix;                  ///< The path of `top`, ending in a slash.

  Directory top{*this, nullptr, ""};
  std::vector<Root*> rivals;  ///< Earlier PATHs that lead to, into or above this one.

  bool found() const { return surveyed && location.error == 0 && !abandoned; }
  sys::Follow follow() const { return is_file ? sys::Follow::Yes : sys::Follow::No; }
  /// The part of one of its paths that a Scope is asked about.
  std::string_view below(std::string_view full) const { return full.substr(prefix.size() - 1); }
  /// One of its paths, without the symlinks in the PATH.
  std::string real_path_of(std::string_view full) const;
  /// The deepest known directory on the way to a path below the PATH, and whether that is all
  /// the way. What follows the last slash is not looked at.
  std::pair<Directory*, bool> reach(std::string_view below_path);
  CrawlTarget target(const Directory& directory, EventKind arrival) const;
};

}  // namespace dirwatch
