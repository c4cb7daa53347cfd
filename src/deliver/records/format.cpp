#include "deliver/records/format.h"

#include <algorithm>
#include <charconv>

#include "sys/error.h"

namespace dirwatch {
namespace {

constexpr std::string_view kConversions = "pPqfdwestMTbRAcoiCu";

bool skip(std::string_view& rest, char c) {
  if (!rest.starts_with(c)) return false;
  rest.remove_prefix(1);
  return true;
}

size_t take_number(std::string_view& rest) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error == std::errc::result_out_of_range || number > Format::kWidest) {
    throw sys::Error("bad format: a width is past the limit of {}", Format::kWidest);
  }
  rest.remove_prefix(static_cast<size_t>(end - rest.data()));
  return number;
}

/// Tells `%08s` from `%0`, the NUL.
bool starts_zero_padded_field(std::string_view rest) {
  const size_t end = rest.find_first_not_of("0123456789");
  return rest.starts_with('0') && end > 1 && end < rest.size() &&
         kConversions.find(rest[end]) != std::string_view::npos;
}

}  // namespace

void Format::Field::pad(std::string& text, size_t start) const {
  const size_t size = text.size() - start;
  if (size >= width) return;
  text.insert(left_aligned ? text.size() : start, width - size, zero_padded ? '0' : ' ');
}

Format::Format(std::string_view format) {
  while (!format.empty()) {
    if (skip(format, '\\')) {
      take_escape(format);
    } else if (skip(format, '%')) {
      take_conversion(format);
    } else {
      pieces_.back().text += format.front();
      format.remove_prefix(1);
    }
  }
}

bool Format::has(char conversion) const {
  return std::ranges::any_of(
      pieces_, [&](const Piece& it) { return it.field && it.field->conversion == conversion; });
}

/// As in printf(1), a backslash that starts no escape stands for itself.
void Format::take_escape(std::string_view& rest) {
  std::string& text = pieces_.back().text;
  if (skip(rest, 'n')) {
    text += '\n';
  } else if (skip(rest, 't')) {
    text += '\t';
  } else if (skip(rest, 'r')) {
    text += '\r';
  } else if (skip(rest, '0')) {
    text += '\0';
  } else {
    skip(rest, '\\');
    text += '\\';
  }
}

void Format::take_conversion(std::string_view& rest) {
  const std::string_view start = rest;
  Field field{.zero_padded = starts_zero_padded_field(rest)};
  if (skip(rest, '%')) {
    pieces_.back().text += '%';
    return;
  }
  if (skip(rest, 'n') || (!field.zero_padded && skip(rest, '0'))) {
    pieces_.back().text += start.starts_with('n') ? '\n' : '\0';
    return;
  }
  field.left_aligned = skip(rest, '-');
  field.width = take_number(rest);
  if (skip(rest, '.')) field.precision = take_number(rest);
  if (rest.empty() || kConversions.find(rest.front()) == std::string_view::npos) {
    const size_t letter = rest.empty() ? 0 : std::max<size_t>(sys::utf8_length(rest), 1);
    throw sys::Error("bad format: '%{}' is no conversion (--help lists them; %% is a percent sign)",
                     start.substr(0, start.size() - rest.size() + letter));
  }
  field.conversion = rest.front();
  rest.remove_prefix(1);
  pieces_.back().field = field;
  pieces_.emplace_back();
}

}  // namespace dirwatch
