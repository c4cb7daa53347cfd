#pragma once

#include <string>

namespace dirwatch::compat {

/// Where everything but events goes: stderr, or syslog with -s. Lines carry no program name,
/// since scripts wait for inotifywait's exact words. Callers make file names printable.
struct Messages {
  int quietness = 0;  ///< How often -q was given.
  bool uses_syslog = false;

  /// Left out with -q.
  void status(const std::string& text) const;
  void problem(const std::string& text) const;
};

}  // namespace dirwatch::compat
