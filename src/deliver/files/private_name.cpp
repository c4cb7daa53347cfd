#include "deliver/files/private_name.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "model/own_names.h"

namespace dirwatch::deliver {
namespace {

constexpr auto kKinds =
    std::to_array<std::string_view>({"taken", "sent", "kept", "spent", "with", "more", "seal"});
/// So much of a name fits within NAME_MAX, beside all else at its longest.
constexpr size_t kRoom = 188;
constexpr size_t kLongestCharacter = 4;

template <typename Number>
bool take_hex(std::string_view& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, 16);
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  if (error != std::errc() || !text.starts_with('-')) return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

uint64_t lasting_hash(std::string_view bytes) {
  return XXH64(bytes.data(), bytes.size(), 0);
}

std::optional<PrivateName> PrivateName::parse(std::string_view name) {
  if (!is_partial_name(name)) return std::nullopt;
  name.remove_prefix(kPartialPrefix.size());
  name.remove_suffix(kPartialSuffix.size());
  const auto* const kind = std::ranges::find(kKinds, name.substr(0, name.find('-')));
  if (kind == kKinds.end() || kind->size() == name.size()) return std::nullopt;
  name.remove_prefix(kind->size() + 1);
  PrivateName parsed{.kind = static_cast<Kind>(kind - kKinds.begin())};
  if (!take_hex(name, parsed.id) || !take_hex(name, parsed.time) || !take_hex(name, parsed.key) ||
      !take_hex(name, parsed.number) || name.empty()) {
    return std::nullopt;
  }
  if (parsed.kind != Kind::More && (name == "." || name == "..")) return std::nullopt;
  parsed.original = name;
  return parsed;
}

/// Some file systems refuse a name with half a UTF-8 character in it.
std::string_view PrivateName::head_of(std::string_view name) {
  if (name.size() <= kRoom) return name;
  size_t at = kRoom;
  while (at > kRoom - kLongestCharacter && (static_cast<uint8_t>(name[at]) & 0xc0U) == 0x80) --at;
  return name.substr(0, at);
}

std::string PrivateName::text() const {
  return sys::formatted("{}{}-{:x}-{:x}-{:x}-{:x}-{}{}", kPartialPrefix,
                        kKinds[static_cast<size_t>(kind)], id, time, key, number, head_of(original),
                        kPartialSuffix);
}

bool PrivateName::may_be_cut() const {
  return original.size() >= kRoom - kLongestCharacter;
}

std::optional<std::string> PrivateName::overflow() const {
  if (original.size() <= kRoom) return std::nullopt;
  const std::string tail = original.substr(head_of(original).size());
  return PrivateName{Kind::More, id, 0, 0, companion(), tail}.text();
}

}  // namespace dirwatch::deliver
