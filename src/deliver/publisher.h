#pragma once

#include <map>

#include "deliver/actions.h"
#include "deliver/files/temporary_file.h"
#include "deliver/work_item.h"

namespace dirwatch::deliver {

/// Where the task's output belongs, below --output-dir.
std::string output_name(const Task& task, const Actions& actions);

/// Gives the outputs of one job their names in --output-dir. Failures throw.
class Publisher {
 public:
  Publisher(Actions& actions, Resolver& resolver) : actions_(actions), resolver_(resolver) {}

  /// Renames `content` into place, and returns the file that it then is.
  Change publish(const Task& task, TemporaryFile& content);
  /// Makes that name outlast a power cut. Each directory is synced only once.
  void sync_name(const Change& output);

 private:
  Actions& actions_;
  Resolver& resolver_;
  std::map<std::string, Place, std::less<>> unsynced_;  ///< By directory.
};

}  // namespace dirwatch::deliver
