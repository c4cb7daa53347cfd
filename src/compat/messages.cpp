#include "compat/messages.h"

#include <syslog.h>

#include <cstdio>

namespace dirwatch::compat {

void Messages::status(const std::string& text) const {
  if (quietness == 0) problem(text);
}

void Messages::problem(const std::string& text) const {
  if (uses_syslog) {
    ::openlog("inotifywait", LOG_PID | LOG_CONS, LOG_DAEMON);
    ::syslog(LOG_INFO, "%s\n", text.c_str());
  } else {
    std::fputs((text + '\n').c_str(), stderr);
  }
}

}  // namespace dirwatch::compat
