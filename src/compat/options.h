#pragma once

#include <set>

#include "compat/layout.h"
#include "compat/messages.h"
#include "compat/path_filter.h"
#include "sys/clock.h"

namespace dirwatch::compat {

/// inotifywait's command line. Paths stay as typed, and are compared as text.
struct Options {
  std::optional<std::string> fromfile;
  std::vector<std::string> paths;  ///< Those of --fromfile, and then the operands.
  std::set<std::string> excluded;  ///< The @paths, each ending in a slash.
  uint32_t events = 0;             ///< inotify bits.
  PathFilter filter;
  bool recursive = false;
  bool no_dereference = false;

  bool monitor = false;
  bool daemon = false;
  std::optional<Duration> timeout;

  std::optional<std::string> outfile;
  Layout layout;
  Messages messages;
};

/// Returns nothing if there is no more to do, because the help or getopt's own complaint has been
/// printed. Throws for any other bad usage, in inotifywait's words.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace dirwatch::compat
