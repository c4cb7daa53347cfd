#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace dirwatch {

/// The process behind a change. Of one that was gone too soon, only the pid is known.
struct Author {
  pid_t pid = 0;
  std::optional<std::string> name{};  ///< Any bytes that the process has chosen.
  uid_t uid = 0;                      ///< Known if the name is.

  /// As syslog has it: "cp[4711]".
  std::string label() const { return name.value_or("-") + '[' + std::to_string(pid) + ']'; }
};

}  // namespace dirwatch
