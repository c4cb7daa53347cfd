#pragma once

#include "watch/tree/tree.h"

namespace dirwatch {

/// Keeps the holds in their directories, and knows when each is next looked at. There may be a
/// great many, so what is asked at each wake-up is answered without a walk.
class Holds {
 public:
  using Name = std::pair<Directory*, std::string>;

  /// Adds a hold, or replaces the one that the file has.
  void store(Directory& directory, std::string_view name, const Hold& hold);
  void erase(Directory& directory, std::string_view name);
  void erase_all(Directory& directory);

  size_t size() const { return schedule_.size(); }
  const HeldFile::Schedule& schedule() const { return schedule_; }
  Instant next_look() const { return schedule_.empty() ? kNever : schedule_.begin()->first; }
  /// Up to `limit` of the files that are to be looked at by `until`.
  std::vector<Name> due(Instant until, size_t limit = SIZE_MAX) const;
  /// The last of the looks that are due at files which need only a moment more.
  Instant last_look_soon() const;
  bool delays_scan() const { return delaying_scan_ > 0; }
  /// Whether any of them is old enough for --min-age.
  bool has_of_age(Instant now) const {
    return coming_of_age_.size() < size() || (size() > 0 && *coming_of_age_.begin() <= now);
  }

  /// Up to `limit` of the files, each with its reason.
  std::vector<Obstacle> obstacles(size_t limit) const;
  /// The file that has waited longest, and since when.
  std::optional<std::pair<Obstacle, Instant>> longest_held(Instant now) const;

 private:
  void replace(Hold& former, const Hold& hold);

  HeldFile::Schedule schedule_;
  std::multiset<Instant> coming_of_age_;  ///< One for each file that needs to age.
  size_t delaying_scan_ = 0;
};

}  // namespace dirwatch
