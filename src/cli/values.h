#pragma once

#include "model/change.h"

namespace dirwatch {

// The values that options take. Each parser throws an Error that says what it wanted.

/// `text` with the home directory for a leading ~/, which a shell leaves alone after = and in
/// files.
std::string with_home(const std::string& text);
/// A path as it was typed, made absolute and clean.
std::string parse_typed_path(const std::string& text);
/// Seconds, or a sum of numbers with units from ms to w, such as 1h30m.
Duration parse_duration(std::string_view text);
Duration parse_positive_duration(std::string_view text);
/// A positive duration, in which a capital M is refused.
Duration parse_age(std::string_view text);
/// Bytes, or a number with k, M, G or T, each 1024 times the one before.
uint64_t parse_size(std::string_view text);
uint64_t parse_number(std::string_view text, uint64_t least, uint64_t most);
/// A signal's number, or its name with or without SIG.
int parse_signal(std::string_view text);
/// The position of `text` in a comma-separated list of keywords, in any letter case.
size_t parse_keyword(std::string_view text, std::string_view list);
/// A comma-separated list of events and groups.
EventSet parse_events(std::string_view text);

}  // namespace dirwatch
