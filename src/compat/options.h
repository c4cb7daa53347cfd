#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sys/clock.h"

namespace dirwatch::compat {

/// One of --include, --includei, --exclude and --excludei.
struct FilterRule {
  std::string regex;
  bool includes = false;
  bool ignores_case = false;
};

/// inotifywait's command line.
struct Options {
  std::vector<std::string> operands;  ///< Paths and @paths, as typed.
  std::optional<std::string> fromfile;
  uint32_t events = 0;  ///< inotify bits.
  std::vector<FilterRule> filters;
  bool recursive = false;
  bool no_dereference = false;

  bool monitor = false;
  bool daemon = false;
  std::optional<Duration> timeout;

  std::optional<std::string> outfile;
  std::optional<std::string> format;
  std::optional<std::string> timefmt;
  bool no_newline = false;
  bool csv = false;
  bool syslog = false;
  int quietness = 0;
};

/// Returns nothing if there is no more to do, because the help or getopt's own complaint has been
/// printed. Throws for any other bad usage, in inotifywait's words.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace dirwatch::compat
