#include "compat/messages.h"

#include <syslog.h>

#include <cstdio>
#include <string>

namespace dirwatch::compat {

Messages::Messages(const Options& options)
    : is_quiet_(options.quietness > 0), uses_syslog_(options.syslog) {
  if (uses_syslog_) ::openlog("inotifywait", LOG_PID | LOG_CONS, LOG_DAEMON);
}

void Messages::status(std::string_view text) const {
  if (!is_quiet_) problem(text);
}

void Messages::problem(std::string_view text) const {
  const std::string line = std::string(text) + '\n';
  if (uses_syslog_) {
    ::syslog(LOG_INFO, "%s", line.c_str());
  } else {
    std::fputs(line.c_str(), stderr);
  }
}

}  // namespace dirwatch::compat
