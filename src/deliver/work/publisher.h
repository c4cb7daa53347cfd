#pragma once

#include <map>

#include "deliver/work/check.h"

namespace dirwatch::deliver {

/// Where the task's output belongs, below --output-dir.
std::string output_name(const Task& task, const Actions& actions);

/// Makes the outputs of one job, and gives them their names in --output-dir. Failures throw.
class Publisher {
 public:
  Publisher(Actions& actions, Resolver& resolver) : actions_(actions), resolver_(resolver) {}

  /// Fills the task's contents with copies of the file and its companions.
  void copy(Task& task, const std::atomic<bool>& cancelled);
  /// Renames the contents into place. The task is then handled.
  void publish(Task& task);
  /// Makes the new names outlast a power cut. Each directory is synced only once.
  void sync_names(const Change& output);

 private:
  bool is_there_already(const Source& source, const Place& content, const Place& target) const;
  void give_name(const Place& content, Place& place, const Change& source);

  Actions& actions_;
  Resolver& resolver_;
  std::map<std::string, bool, std::less<>> is_synced_;  ///< By directory.
};

}  // namespace dirwatch::deliver
