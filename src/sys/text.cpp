#include "sys/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace dirwatch::sys {
namespace {

/// Whether a character is a control, or is empty since its bytes are not UTF-8. U+202A to U+202E
/// and U+2066 to U+2069 make a terminal show the text after them in another order.
bool needs_escape(std::string_view character) {
  const auto is_in = [&](const char* from, const char* to) {
    return character >= from && character <= to;
  };
  return character < " " || is_in("\x7f", "\xc2\x9f") || is_in("\xe2\x80\xaa", "\xe2\x80\xae") ||
         is_in("\xe2\x81\xa6", "\xe2\x81\xa9");
}

}  // namespace

std::string vformatted(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

size_t utf8_length(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  if (text.empty()) return 0;
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  const unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < low || byte(1) > high) return 0;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
  }
  return length;
}

bool is_utf8(std::string_view text) {
  if (is_plain(text)) return true;
  while (const size_t length = utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

/// Most names and lines have nothing special in them, which shows quickest eight bytes at a time.
bool is_plain(std::string_view text, char special, char other_special) {
  const auto each = [](char c) { return 0x0101010101010101U * static_cast<unsigned char>(c); };
  // Subtracting from each byte sets the high bit of one that is too small, or that an xor has made
  // 0.
  const auto marks = [&](uint64_t word) {
    const auto equals = [&](char c) { return (word ^ each(c)) - each(1); };
    return word | (word - each(' ')) | equals('\x7f') | equals(special) | equals(other_special);
  };
  uint64_t word = each('a');  // A short text is filled up with letters.
  if (text.size() < sizeof word) {
    text.copy(reinterpret_cast<char*>(&word), text.size());
  } else {
    std::memcpy(&word, &text[text.size() - sizeof word], sizeof word);
  }
  uint64_t bits = marks(word);
  for (; text.size() > sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    bits |= marks(word);
  }
  return (bits & each('\x80')) == 0;
}

std::string printable(std::string_view text) {
  if (is_plain(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    size_t length = utf8_length(text);
    if (needs_escape(text.substr(0, length))) {
      length = 1;
      switch (text[0]) {
        case '\n': out += "\\n"; break;
        case '\t': out += "\\t"; break;
        case '\r': out += "\\r"; break;
        default: out += "\\x" + to_hex(text.substr(0, 1));
      }
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return out;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;; text.remove_prefix(parts.back().size() + 1)) {
    parts.push_back(text.substr(0, text.find(separator)));
    if (parts.back().size() == text.size()) return parts;
  }
}

std::string counted(uint64_t number, std::string_view noun) {
  return formatted("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string one_of(std::span<const std::string_view> words) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    text.append(i == 0 ? "" : i + 1 < words.size() ? ", " : " or ").append(words[i]);
  }
  return text;
}

size_t edit_distance(std::string_view one, std::string_view other) {
  // Between the first i bytes of `one` and the first j of `other`.
  std::vector distance(one.size() + 1, std::vector<size_t>(other.size() + 1));
  for (size_t i = 0; i <= one.size(); ++i) {
    for (size_t j = 0; j <= other.size(); ++j) {
      size_t& least = distance[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      const size_t replacing = distance[i - 1][j - 1] + (one[i - 1] == other[j - 1] ? 0 : 1);
      least = std::min({distance[i][j - 1] + 1, distance[i - 1][j] + 1, replacing});
      const bool are_swapped =
          i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1];
      if (are_swapped) least = std::min(least, distance[i - 2][j - 2] + 1);
    }
  }
  return distance.back().back();
}

std::string short_size(uint64_t bytes) {
  constexpr double kStep = 1024;
  auto size = static_cast<double>(bytes);
  if (size < kStep) return std::to_string(bytes);
  const char* unit = "KMGTPE";
  for (size /= kStep; size >= 999.5; size /= kStep) ++unit;
  return formatted("{:.{}f}{}", size, size < 9.95 ? 1 : 0, *unit);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string replaced(std::string_view text, char old, std::string_view replacement) {
  std::string out;
  for (const char& c : text) out += c == old ? replacement : std::string_view(&c, 1);
  return out;
}

bool is_plain_in_shell(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         std::string_view("/._-+:@,").find(c) != std::string_view::npos;
}

std::string shell_quoted(std::string_view word) {
  if (!word.empty() && std::ranges::all_of(word, is_plain_in_shell)) return std::string(word);
  return '\'' + replaced(word, '\'', "'\\''") + '\'';
}

std::string lower_case(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::string to_hex(std::string_view bytes) {
  std::string out;
  for (const char c : bytes) out += formatted("{:02x}", static_cast<unsigned char>(c));
  return out;
}

std::optional<std::string> from_hex(std::string_view hex) {
  if (hex.size() % 2 != 0) return std::nullopt;
  std::string out;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    unsigned char byte = 0;
    if (std::from_chars(hex.data(), hex.data() + 2, byte, 16).ptr != hex.data() + 2) {
      return std::nullopt;
    }
    out += static_cast<char>(byte);
  }
  return out;
}

}  // namespace dirwatch::sys
