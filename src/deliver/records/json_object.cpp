#include "deliver/records/json_object.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace dirwatch {

void JsonObject::add_text(std::string_view key, std::string_view text) {
  const auto is_special = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
  if (sys::is_plain(text, '"', '\\') ||
      (!only_ascii_ && sys::is_utf8(text) && std::ranges::none_of(text, is_special))) {
    return add_word(key, text);
  }
  using Json = nlohmann::json;
  begin(key) += Json(text).dump(-1, ' ', only_ascii_, Json::error_handler_t::replace);
}

void JsonObject::add_path(std::string_view key, std::string_view path) {
  add_text(key, path);
  if (!sys::is_utf8(path)) add_word(std::string(key) + "_hex", sys::to_hex(path));
}

}  // namespace dirwatch
