#pragma once

#include <memory>
#include <optional>

#include "model/filter.h"
#include "model/ignore_tree.h"

namespace dirwatch {

/// A file or directory that dirwatch writes itself. With a `suffix`, it stands for the batch files
/// named `path`, a label, and that suffix.
struct OwnFile {
  std::string path;  ///< Without symlinks.
  std::optional<std::string> suffix{};
};

/// What one PATH covers: what the filter selects, less dirwatch's own files and what --gitignore
/// skips. Like the filter's, each question is about a path below the PATH, with a leading slash.
class Scope {
 public:
  /// `real` is where the PATH leads.
  Scope(std::shared_ptr<const Filter> filter, const std::vector<OwnFile>& own,
        std::string_view real, bool is_file);

  bool selects_file(std::string_view below) const;
  /// Whether events about the sub-directory itself are of interest.
  bool selects_directory(std::string_view below) const;
  bool enters(std::string_view below) const;
  /// Whether it is selected or entered, if it turns out to be the right kind of file.
  bool may_select(std::string_view below) const {
    return selects_file(below) || enters(below) || selects_directory(below);
  }
  /// Whether it is selected and every directory on the way to it is entered.
  bool covers(std::string_view below, bool is_directory) const;

  /// Null without --gitignore, and for a PATH that is a file. Scans update it, so with one the
  /// answers above can change.
  IgnoreTree* ignore_tree() const { return ignore_tree_.get(); }
  /// Whether the ignore files have to be read again when this name changes.
  bool is_ignore_file(std::string_view name) const {
    return ignore_tree_ && (name == kIgnoreFileName || name == kGitDirectoryName);
  }
  bool is_ignored(std::string_view below, bool is_directory) const {
    return ignore_tree_ && ignore_tree_->ignores(below, is_directory);
  }
  const std::string& real_path() const { return real_; }
  /// Whether a place that a symlink leads to or into is one that dirwatch writes itself.
  bool is_own_place(std::string_view real) const;
  const std::vector<OwnFile>& own_places() const { return own_places_; }

 private:
  bool is_own(std::string_view below) const;

  std::shared_ptr<const Filter> filter_;
  std::vector<OwnFile> own_;         ///< Those below the PATH, by their path below it.
  std::vector<OwnFile> own_places_;  ///< All that do not hold the PATH.
  std::string real_;
  std::unique_ptr<IgnoreTree> ignore_tree_;
  bool is_file_;
};

}  // namespace dirwatch
