#include "deliver/exec/template.h"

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
  while (!text.empty()) {
    const size_t taken = pieces_.back().text.ends_with('$') ? 0 : take_placeholder(text, dates);
    if (taken > 0) {
      pieces_.emplace_back();
    } else {
      pieces_.back().text += text.front();
    }
    text.remove_prefix(std::max<size_t>(taken, 1));
  }
}

/// Returns the length of the placeholder that starts `text`, or 0.
size_t Template::take_placeholder(std::string_view text, Dates dates) {
  Piece& piece = pieces_.back();
  for (const Placeholder& placeholder : kPlaceholders) {
    if (!text.starts_with(placeholder.spelling)) continue;
    piece.value_for = placeholder.value_for;
    return placeholder.spelling.size();
  }
  constexpr std::string_view kDate = "{date:";
  if (dates == Dates::No || !(text.starts_with(kDate) || text.starts_with("{date}"))) return 0;
  const size_t end = text.find('}');
  if (end == std::string_view::npos) return 0;
  piece.date_format = end > kDate.size() ? text.substr(kDate.size(), end - kDate.size()) : "%F";
  return end + 1;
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
