#pragma once

#include <set>

#include "model/ledger.h"

namespace dirwatch {

class Authors;

/// The watcher's view of the rest of the program.
class WatchListener {
 public:
  virtual ~WatchListener() = default;

  /// While there is no room, changes wait in the kernel's queue, or for a scan.
  virtual bool has_room_for_changes() const = 0;
  /// An entry that is no work is not for the user, but delivery or the state must hear of it.
  virtual void on_change(Entry&& entry) = 0;
  /// For a name that some dirwatch has used for itself, found by a listing or renamed in.
  virtual void on_private_name(Change&& /*found*/) {}
  virtual void on_warning(const std::string& message) = 0;
  /// A line that -q hides.
  virtual void on_status(const std::string& /*message*/) {}

  /// For --until line=: the first line of a PATH that matches.
  virtual void on_line(const std::string& /*line*/) {}

  /// Whether --until ready may count this file. It may not, if only news count and it is none.
  virtual bool counts_as_ready(const std::string& /*path*/) const { return true; }
  /// Whether it has changes of which it cannot say that yet. It calls Condition::recheck() then.
  virtual bool is_comparing() const { return false; }

  /// Null unless changes are to name their process.
  virtual Authors* authors() const { return nullptr; }
  /// Empty if there is no state.
  virtual Recall recaller() { return {}; }
  /// Where mounts were seen in earlier runs.
  virtual std::set<std::string> recall_mounts() = 0;
  virtual void on_mount(const std::string& mount_point) = 0;
};

}  // namespace dirwatch
