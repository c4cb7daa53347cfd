#pragma once

#include <fmt/core.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dirwatch::sys {

std::string vformatted(fmt::string_view format, fmt::format_args args);

/// fmt 12 deprecates the conversion to text that this replaces. Releases before 10 have no get().
template <typename Format>
auto vformatted(const Format& format, fmt::format_args args)
    -> decltype(format.get(), std::string()) {
  return vformatted(format.get(), args);
}

/// fmt::format, with fmt's header-only machinery compiled once instead of in every caller.
template <typename... Args>
std::string formatted(fmt::format_string<Args...> format, Args&&... args) {
  return vformatted(format, fmt::make_format_args(args...));
}

/// The length of the UTF-8 character that starts `text`, or 0 if those bytes are not one.
size_t utf8_length(std::string_view text);
bool is_utf8(std::string_view text);

/// `text` with every control character and every byte that is not UTF-8 written as an escape,
/// so that it cannot steer a terminal or forge a line.
std::string printable(std::string_view text);
/// Whether it is all ASCII, with no control character and none of these `special` ones.
bool is_plain(std::string_view text, char special = '\x7f', char other_special = '\x7f');

/// The parts between the separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

/// "1 file", "2 files".
std::string counted(uint64_t number, std::string_view noun);
/// "a, b or c".
std::string one_of(std::span<const std::string_view> words);

/// The fewest bytes to add, drop, replace or swap with a neighbour, to turn one text into the
/// other.
size_t edit_distance(std::string_view one, std::string_view other);

/// In at most four characters, as `ls -h` does: "512", "1.5K", "12M".
std::string short_size(uint64_t bytes);

std::string_view trimmed(std::string_view text);
std::string replaced(std::string_view text, char old, std::string_view replacement);
bool is_plain_in_shell(char c);
std::string shell_quoted(std::string_view word);
std::string lower_case(std::string_view text);
std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);

}  // namespace dirwatch::sys
