#pragma once

#include <string_view>

#include "compat/options.h"

namespace dirwatch::compat {

/// Where everything but events goes: stderr, or syslog with -s. Lines carry no program name,
/// since scripts wait for inotifywait's exact words. Callers make file names printable.
class Messages {
 public:
  /// Writes to stderr.
  Messages() = default;
  explicit Messages(const Options& options);

  /// Left out with -q.
  void status(std::string_view text) const;
  void problem(std::string_view text) const;

 private:
  bool is_quiet_ = false;
  bool uses_syslog_ = false;
};

}  // namespace dirwatch::compat
