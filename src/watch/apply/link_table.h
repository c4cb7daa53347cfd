#pragma once

#include "sys/background.h"
#include "watch/tree/core.h"

namespace dirwatch {

/// Keeps the links of each directory as its listings found them, and tells which of them an event
/// concerns. A link whose way may have changed is only marked, and its name is listed again. So
/// what a swap has changed is found by a scan, like any other difference.
class LinkTable {
 public:
  /// Links to directories that have such links in turn can double the paths with each level. No
  /// link may be reached by more paths than this.
  static constexpr size_t kMostPaths = 1000;

  explicit LinkTable(Core& core) : core_(core) {}

  /// Takes the links from a listing. Returns the sub-directories whose names lead elsewhere now,
  /// which have to be detached. Throws if there are too many paths.
  std::vector<Directory*> update(Directory& directory, Listing& listing);
  /// Stops watching its way, until it is listed again.
  void unbind(Link& link);
  void erase(Directory& holder, std::string_view name);

  /// Whether the name is a link whose target cannot be seen, so that its absence proves nothing.
  bool hides(Directory& holder, std::string_view name);
  bool has_unreadable() const {
    return std::ranges::any_of(by_serial_,
                               [](const auto& it) { return it.second->is_unreadable(); });
  }

  /// Starts to check, beside everything else, the links whose ways can change with no event.
  void start_sync();
  /// If that is over, visits those that lead elsewhere and are still bound.
  void finish_sync(const std::function<void(Link&)>& visit);
  /// Has the PATHs located again that have a link to, into or above a mount point.
  void on_mount(std::string_view point);

 private:
  void bind(Link& link);
  void warn_of_error(const Link& link);

  Core& core_;

  uint64_t last_serial_ = 0;
  std::map<uint64_t, Link*> by_serial_;
  // These two go by the link's own place.
  std::unordered_map<std::string, size_t> paths_;  ///< For links to directories.
  std::unordered_map<std::string, int> told_;      ///< The error that the user knows of.
  sys::Background<std::vector<uint64_t>> syncing_;
};

}  // namespace dirwatch
