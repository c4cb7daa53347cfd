#pragma once

#include <map>

#include "deliver/work/check.h"

namespace dirwatch::deliver {

/// Where the task's output belongs, below --output-dir.
std::string output_name(const Task& task, const Actions& actions);

/// Makes the outputs of one job, and gives them their names in --output-dir. Failures throw.
class Publisher {
 public:
  Publisher(Actions& actions, Resolver& resolver, const std::atomic<bool>& cancelled)
      : actions_(actions), resolver_(resolver), cancelled_(cancelled) {}

  /// Fills the task's contents with copies of the file and its companions, but for markers.
  void copy(Task& task);
  /// Renames the contents into place. The task is then handled.
  void publish(Task& task);
  /// Makes the new names outlast a power cut. Each directory is synced only once.
  void sync_names(const Change& output);
  /// For a companion that has served its last file. A marker says that a whole directory is there,
  /// so it is copied only now. Returns whether it may leave.
  bool release(const Task& task, Source& companion);

 private:
  std::unique_ptr<TemporaryFile> copy_of(const Source& source);
  Change wanted_for(const Task& task) const;
  Place locate(const Change& output);
  Place beside(const Change& output, const Source& source);
  bool is_there_already(const Source& source, const Place& content, const Place& target) const;
  void give_name(const Place& content, Place& place, const Change& source);

  Actions& actions_;
  Resolver& resolver_;
  const std::atomic<bool>& cancelled_;
  std::map<std::string, bool, std::less<>> is_synced_;  ///< By directory.
};

}  // namespace dirwatch::deliver
