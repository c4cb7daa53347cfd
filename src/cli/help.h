#pragma once

#include "cli/parser.h"

namespace dirwatch {

/// For -h: what fits on one screen.
std::string short_help();
/// For --help: every option.
std::string full_help(const std::vector<Option>& table);

}  // namespace dirwatch
