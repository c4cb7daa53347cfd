#pragma once

#include "cli/parser.h"
#include "control/messages.h"
#include "run/config.h"
#include "state/listing.h"

namespace dirwatch {

/// The options that say how a record looks.
const CommandLine::Names kRecordStyles = {"--long", "--format", "--json",
                                          "--csv",  "--null",   "--no-newline"};

/// The options as they were given: a Config, and what is still to be worked into it.
struct Settings {
  Config config;
  FilterRules rules;
  EventSet events;
  std::string line_regex;
  std::vector<std::string> unless_regexes;
  std::string newer_file;
  List list{};
  Verb send{};
};

/// Every option. Each writes to `settings` when it is given.
std::vector<Option> option_table(Settings& settings);

}  // namespace dirwatch
