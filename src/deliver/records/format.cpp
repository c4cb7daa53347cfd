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
  constexpr size_t kWidest = 4096;
  size_t number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error == std::errc::result_out_of_range || number > kWidest) {
    throw sys::Error("bad format: a width is past the limit of {}", kWidest);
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

/// The character that an escape at the start stands for. As in printf(1), a backslash that starts
/// none stands for itself.
std::optional<char> escape_at(std::string_view rest) {
  const std::string_view start = rest.substr(0, 2);
  if (start == "\\n" || start == "%n") return '\n';
  if (start == "\\t") return '\t';
  if (start == "\\r") return '\r';
  if (start == "\\0" || (start == "%0" && !starts_zero_padded_field(rest.substr(1)))) return '\0';
  if (start == "\\\\" || start == "%%") return start.front();
  return std::nullopt;
}

/// `rest` is what follows a percent sign.
void take_field(std::string_view& rest, Format::Piece& piece) {
  const std::string_view start = rest;
  piece.zero_padded = rest.starts_with('0');
  piece.left_aligned = skip(rest, '-');
  piece.width = take_number(rest);
  if (skip(rest, '.')) piece.precision = take_number(rest);
  if (rest.empty() || kConversions.find(rest.front()) == std::string_view::npos) {
    const size_t letter = rest.empty() ? 0 : std::max<size_t>(sys::utf8_length(rest), 1);
    throw sys::Error("bad format: '%{}' is no conversion (--help lists them; %% is a percent sign)",
                     start.substr(0, start.size() - rest.size() + letter));
  }
  piece.conversion = rest.front();
  rest.remove_prefix(1);
}

}  // namespace

Format::Format(std::string_view format) {
  while (!format.empty()) {
    const std::optional<char> escaped = escape_at(format);
    if (!escaped && skip(format, '%')) {
      take_field(format, pieces.back());
      pieces.emplace_back();
    } else {
      pieces.back().text += escaped.value_or(format.front());
      format.remove_prefix(escaped ? 2 : 1);
    }
  }
}

bool Format::has(char conversion) const {
  return std::ranges::count(pieces, conversion, &Piece::conversion) > 0;
}

}  // namespace dirwatch
