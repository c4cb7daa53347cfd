#pragma once

#include "cli/parser.h"
#include "control/messages.h"
#include "run/config.h"
#include "state/listing.h"

namespace dirwatch {

enum class Comparison : uint8_t { Mtime, Content };

/// The options as they were given: a Config, and what is still to be worked into it.
struct Settings {
  Config config;
  FilterRules rules;
  EventSet events;
  std::optional<std::string> line_regex;
  std::vector<std::string> unless_regexes;
  std::string newer_file;
  std::vector<std::string> path_lists;
  std::optional<std::string> format;
  std::optional<uint64_t> max_depth;
  std::optional<Comparison> compare;
  std::optional<ListOptions::What> list;
  std::optional<Verb> send;
  int quietness = 0;
};

/// Every option. Each writes to `settings` when it is given.
std::vector<OptionGroup> option_table(Settings& settings);

}  // namespace dirwatch
