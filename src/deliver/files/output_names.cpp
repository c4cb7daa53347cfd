#include "deliver/files/output_names.h"

#include <charconv>

namespace dirwatch::deliver {
namespace {

constexpr std::hash<std::string_view> hash_of;

}  // namespace

void OutputNames::recall(const std::vector<Ledger::Output>& outputs) {
  std::call_once(recalled_, [&] {
    for (const Ledger::Output& output : outputs) note(output.path, output.source);
  });
}

int OutputNames::publish(const Place& content, Place& wanted, std::string_view top,
                         const std::string& source) {
  const std::lock_guard lock(mutex_);
  const size_t maker = hash_of(source);
  const auto is_own = [&](const Place& it) {
    const auto found = makers_.find(hash_of(it.path));
    return found != makers_.end() && found->second == maker;
  };
  for (auto [at, end] = numbers_.equal_range(maker); at != end; ++at) {
    if (!is_own(wanted.numbered(at->second))) continue;
    wanted = wanted.numbered(at->second);
    break;
  }
  if (is_own(wanted)) return content.rename_over(wanted);

  // A name stays with its source even when a consumer has taken the file away.
  const auto is_reserved = [&](const Place& it) { return makers_.contains(hash_of(it.path)); };
  int result = -EEXIST;
  if (!is_reserved(wanted)) {
    result = content.rename_to(wanted);
    if (result == -EEXIST && is_spelled_so(wanted, top)) result = content.rename_over(wanted);
  }
  if (result == -EEXIST) {
    wanted = wanted.numbered(free_number([&](uint64_t number) {
      return is_reserved(wanted.numbered(number)) || wanted.numbered(number).exists();
    }));
    result = content.rename_to_free(wanted);
  }
  if (result == 0) note(wanted.path, source);
  return result;
}

/// The number that an output may have been given is its last extension, or the one before.
void OutputNames::note(const std::string& output, const std::string& source) {
  makers_[hash_of(output)] = hash_of(source);
  std::string_view name = sys::base_name(output);
  for (int extensions = 0; extensions < 2 && sys::extension_at(name) < name.size(); ++extensions) {
    const size_t dot = sys::extension_at(name);
    uint64_t number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + dot + 1, end, number).ptr == end && number > 0) {
      numbers_.emplace(hash_of(source), number);
    }
    name = name.substr(0, dot);
  }
}

/// Where letter case is ignored, a.txt is taken by A.txt, which is some other source's output.
/// Only a listing tells which of the two is there, and the same goes for each directory above.
bool OutputNames::is_spelled_so(const Place& place, std::string_view top) {
  if (listed_.insert(hash_of(sys::directory_prefix(place.path))).second) {
    for (const std::string& name : place.neighbours()) {
      listed_.insert(hash_of(place.sibling(name).path));
    }
  }
  if (!listed_.contains(hash_of(place.path))) return false;
  const std::string_view parent = sys::parent_of(place.path);
  return parent == top || is_spelled_so({place.sibling("..").enter(), std::string(parent)}, top);
}

}  // namespace dirwatch::deliver
