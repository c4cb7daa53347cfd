#pragma once

#include <syslog.h>

#include <cstdio>
#include <string>

namespace dirwatch::compat {

/// Where everything but events goes: stderr, or syslog with -s. Lines carry no program name,
/// since scripts wait for inotifywait's exact words. Callers make file names printable.
struct Messages {
  int quietness = 0;  ///< How often -q was given.
  bool uses_syslog = false;

  /// Left out with -q.
  void status(const std::string& text) const {
    if (quietness == 0) problem(text);
  }

  void problem(const std::string& text) const {
    if (uses_syslog) {
      ::openlog("inotifywait", LOG_PID | LOG_CONS, LOG_DAEMON);
      ::syslog(LOG_INFO, "%s\n", text.c_str());
    } else {
      std::fputs((text + '\n').c_str(), stderr);
    }
  }
};

}  // namespace dirwatch::compat
