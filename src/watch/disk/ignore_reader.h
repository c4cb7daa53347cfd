#pragma once

#include "model/scope.h"
#include "watch/disk/kernel.h"

namespace dirwatch {

/// Reads the ignore files that come into force at one directory: its own; those of its work tree,
/// if it is the top of one; and, if it is a PATH, all that apply from above. It may block.
class IgnoreReader {
 public:
  struct Watches {
    std::vector<WatchedName> names{};  ///< Where a change would alter the rules.
    std::vector<int> spare{};          ///< Added on the way, and of no use any more.
  };

  /// `scope` has an IgnoreTree.
  IgnoreReader(Kernel& kernel, const Scope& scope, bool with_watches)
      : kernel_(kernel), scope_(scope), with_watches_(with_watches) {}

  /// Stores them in the scope's tree. `below` starts and ends with a slash, and `directory` is the
  /// place that it leads to.
  Watches read(const std::string& below, const std::string& directory) &&;

 private:
  bool is_work_tree(const std::string& directory);
  void add_own(const std::string& directory, const std::string& below);
  void add_above(const std::string& directory);
  void add_excludes(const std::string& top, const std::string& way_down);
  void watch(const std::string& path);
  // `tree` is the directory that has led to the file. It is empty for the user's own files.
  void add_outside(const std::string& path, sys::Follow follow, const std::string& tree,
                   const std::string& way_down);
  std::string follow_pointer(const std::string& file, std::string_view label,
                             const std::string& top);
  std::vector<uint32_t> strangers_in(const std::string& tree);
  sys::FileText read_for(const std::string& tree, const std::string& path, sys::Follow follow);
  std::string text_of(const std::string& path, sys::Follow follow, const std::string& tree);

  Kernel& kernel_;
  const Scope& scope_;
  const bool with_watches_;
  uint32_t git_owner_ = 0;  ///< Of .git, once the reading has come to that.
  IgnoreTree::Level level_;
  Watches watches_;
};

}  // namespace dirwatch
