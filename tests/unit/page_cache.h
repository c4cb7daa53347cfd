#pragma once

#include <utility>

#include "fake_disk.h"

namespace dirwatch::test {

/// What dirwatch has made in its destinations and not synced, and so what a loss of power takes.
///
/// The disk is as unhelpful as POSIX allows: every rename and deletion of a source is stored at
/// once, and nothing else is without a sync.
class PageCache {
 public:
  using Handle = FakeDisk::Handle;

  explicit PageCache(FakeDisk& disk) : disk_(disk) {}

  void on_create(const Handle& node) {
    made_.insert(node);
    names_.insert(node);
  }
  void on_write(const Handle& file) { contents_.insert(file); }
  /// A rename over another file leaves one of the two, and here that is the new one.
  void on_rename(const Handle& node, const std::string& to) {
    if (disk_.find(to)) {
      names_.erase(node);
    } else if (made_.contains(node)) {
      names_.insert(node);
    }
  }
  /// The sync of a file stores its bytes, and that of a directory the names in it.
  void on_sync(const Handle& node) {
    contents_.erase(node);
    for (const auto& [name, child] : node->children) names_.erase(child);
  }

  /// The kernel stores new names by itself, if it is given the time.
  void write_back() { names_.clear(); }

  void lose_power() {
    for (const Handle& file : std::exchange(contents_, {})) file->content = file->size = 0;
    // The order of a set of pointers would differ from one play of a seed to the next.
    for (const Handle& node : disk_.below("/")) {
      if (names_.contains(node) && node->parent != nullptr) disk_.remove_all(node->path());
    }
    names_.clear();
  }

 private:
  FakeDisk& disk_;
  std::set<Handle> made_;
  std::set<Handle> contents_;
  std::set<Handle> names_;
};

}  // namespace dirwatch::test
