#include "deliver/exec/placeholders.h"

#include <algorithm>
#include <array>

namespace dirwatch {
namespace {

std::string_view without_extension(std::string_view path) {
  return path.substr(0, sys::extension_at(path));
}

struct Placeholder {
  std::string_view spelling;
  std::string_view (*value_for)(const Change&);
};

constexpr auto kPlaceholders = std::to_array<Placeholder>({
    {"{}", [](const Change& event) { return std::string_view(event.path); }},
    {"{/}", [](const Change& event) { return event.name(); }},
    {"{//}", [](const Change& event) { return event.directory(); }},
    {"{.}", [](const Change& event) { return without_extension(event.path); }},
    {"{/.}", [](const Change& event) { return without_extension(event.name()); }},
    {"{rel}", [](const Change& event) { return event.below(); }},
    {"{root}", [](const Change& event) { return sys::base_name(event.root()); }},
});

}  // namespace

Template::Template(std::string_view text) {
  while (!text.empty()) {
    const auto* found = std::ranges::find_if(
        kPlaceholders, [&](const Placeholder& it) { return text.starts_with(it.spelling); });
    Piece& piece = pieces_.back();
    if (found == kPlaceholders.end() || piece.text.ends_with('$')) {
      piece.text += text.front();
      text.remove_prefix(1);
    } else {
      piece.value_for = found->value_for;
      pieces_.emplace_back();
      text.remove_prefix(found->spelling.size());
    }
  }
}

std::string Template::expand(const Change& event) const {
  std::string result;
  for (const Piece& piece : pieces_) {
    result += piece.text;
    if (piece.value_for != nullptr) result += piece.value_for(event);
  }
  return result;
}

}  // namespace dirwatch
