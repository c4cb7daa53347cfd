#include "deliver/exec/template.h"

#include <algorithm>
#include <array>

#include "sys/calendar.h"

namespace dirwatch::deliver {
namespace {

std::string_view without_extension(std::string_view path) {
  return path.substr(0, sys::extension_at(path));
}

struct Placeholder {
  std::string_view spelling;
  std::string_view (*value_for)(const Change&);
};

constexpr auto kPlaceholders = std::to_array<Placeholder>({
    {"{}", [](const Change& file) { return std::string_view(file.path); }},
    {"{/}", [](const Change& file) { return file.name(); }},
    {"{//}", [](const Change& file) { return file.directory(); }},
    {"{.}", [](const Change& file) { return without_extension(file.path); }},
    {"{/.}", [](const Change& file) { return without_extension(file.name()); }},
    {"{rel}", [](const Change& file) { return file.below(); }},
    {"{root}", [](const Change& file) { return sys::base_name(file.root()); }},
});

}  // namespace

Template::Template(std::string_view text, Dates dates) {
  constexpr std::string_view kDate = "{date:";
  while (!text.empty()) {
    Piece& piece = pieces_.back();
    const bool may_start = text.starts_with('{') && !piece.text.ends_with('$');
    const std::string_view word = may_start ? text.substr(0, text.find('}') + 1) : "";
    const auto known = std::ranges::find(kPlaceholders, word, &Placeholder::spelling);
    if (known != kPlaceholders.end()) {
      piece.value_for = known->value_for;
    } else if (dates == Dates::Yes && (word == "{date}" || word.starts_with(kDate))) {
      const bool has_format = word.size() > kDate.size() + 1;
      piece.date_format =
          has_format ? word.substr(kDate.size(), word.size() - kDate.size() - 1) : "%F";
    } else {
      piece.text += text.front();
      text.remove_prefix(1);
      continue;
    }
    pieces_.emplace_back();
    text.remove_prefix(word.size());
  }
}

std::string Template::expand(const Change& file, WallTime now) const {
  std::string result;
  for (const Piece& piece : pieces_) {
    result += piece.text;
    if (piece.value_for != nullptr) result += piece.value_for(file);
    if (!piece.date_format.empty()) result += sys::format_time(now, piece.date_format);
  }
  return result;
}

}  // namespace dirwatch::deliver
