#pragma once

#include "deliver/exec/template.h"
#include "deliver/options.h"
#include "sys/process.h"

namespace dirwatch::deliver {

/// The command that is run for each event. No name can become code or an option in it.
class Command {
 public:
  /// Without `takes_path`, a command that has no placeholder gets no argument for the file.
  /// Throws if the program is not found, or a placeholder is in a shell's script.
  Command(const std::vector<std::string>& words, bool takes_path);

  sys::Launch launch_for(const Change& event, std::string_view label, uint64_t attempt,
                         const RecordOptions& records) const;

 private:
  std::vector<Template> words_;
  std::optional<std::string> program_;  ///< Empty if it depends on the file.
};

/// The words as a shell user would type them.
std::string shown(const std::vector<std::string>& words);

/// The variables that a command for a whole batch gets too.
std::vector<std::string> run_variables(std::string_view label, uint64_t attempt);

}  // namespace dirwatch::deliver
