#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "sys/text.h"

namespace dirwatch {

/// Appends one JSON object to a text, key by key. Building a tree of values for each record would
/// cost more than all the rest of its way, so the library only gets the strings that need escapes.
class JsonObject {
 public:
  /// With `only_ascii`, all other characters are written as escapes.
  JsonObject(std::string& out, bool only_ascii) : out_(out), only_ascii_(only_ascii) {}

  /// For a text of dirwatch's own, which needs no escape.
  void add_word(std::string_view key, std::string_view word) { add_quoted(begin(key), word); }
  /// Bytes that are not UTF-8 become U+FFFD.
  void add_text(std::string_view key, std::string_view text);
  /// The same, and if it has such bytes, all of it again in hexadecimal, as KEY_hex.
  void add_path(std::string_view key, std::string_view path);
  void add_number(std::string_view key, int64_t number, bool is_known = true) {
    begin(key) += is_known ? std::to_string(number) : "null";
  }
  void add_null(std::string_view key) { begin(key) += "null"; }
  void end() { out_ += '}'; }

 private:
  std::string& begin(std::string_view key) {
    out_ += std::exchange(separator_, ',');
    add_quoted(out_, key);
    return out_ += ':';
  }
  static void add_quoted(std::string& out, std::string_view text) {
    (out += '"').append(text) += '"';
  }

  std::string& out_;
  const bool only_ascii_;
  char separator_ = '{';
};

}  // namespace dirwatch
