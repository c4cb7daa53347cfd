#pragma once

#include "watch/pending/pending_files.h"

namespace dirwatch {

/// What keeps a condition of --until from holding.
struct Shortfall {
  size_t paths = 0;
  size_t paths_met = 0;
  size_t lacking = 0;  ///< PATHs and patterns. The condition holds if there are none.
  std::vector<Obstacle> obstacles{};  ///< For the first few of them.
  /// A PATH exists but may never be a finished file: it is a socket, say, or is held open.
  bool exists_would_do = false;
};

/// One check of a condition of --until against the tree.
class ConditionCheck {
 public:
  /// It names up to `limit` obstacles.
  ConditionCheck(const WatchContext& context, Tree& tree, const Reporter& reporter,
                 PendingFiles& pending, size_t limit)
      : context_(context), tree_(tree), reporter_(reporter), pending_(pending), limit_(limit) {}

  /// With `asks_leases`, a file that was taken as finished without a lease is looked at again.
  Shortfall run(Until until, bool asks_leases);
  /// How many directories and files that has taken.
  size_t cost() const { return cost_; }

 private:
  bool is_met(Until until, Root& root);
  bool is_ready(Root& root);
  bool is_empty(Root& root);
  bool is_finished(Directory& directory, const FileEntry& entry);
  Obstacle why_not_ready(Root& root);
  /// Both return false.
  bool lacks(const std::string& subject, std::string_view reason);
  bool lacks_sight(const std::string& path, int error);

  const WatchContext& context_;
  Tree& tree_;
  const Reporter& reporter_;
  PendingFiles& pending_;
  const size_t limit_;

  bool asks_leases_ = false;
  std::vector<size_t> unmet_;  ///< The filter's demands that no file has met so far.
  std::string open_file_;      ///< The last that a lease showed a writer on.
  Shortfall shortfall_;
  size_t cost_ = 0;
};

}  // namespace dirwatch
