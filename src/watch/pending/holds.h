#pragma once

#include <functional>
#include <map>
#include <set>

#include "model/hold.h"
#include "watch/tree/tree.h"

namespace dirwatch {

/// The held files, by name and by when each is next looked at. There may be a great many, so what
/// is asked at each wake-up is answered without a walk.
class Holds {
 public:
  using Key = std::pair<Directory*, std::string>;
  /// Returns whether the walk is to end.
  using Visitor = std::function<bool(Directory&, const std::string& name, const Hold&)>;

  size_t size() const { return by_name_.size(); }
  const Hold* find(Directory& directory, std::string_view name) const;
  /// Adds a hold, or replaces the one that the file has.
  void store(Directory& directory, std::string_view name, Hold hold);
  void erase(Directory& directory, std::string_view name);
  void erase_all(Directory& directory);

  /// Visits the holds of one directory, or all, and returns whether the visitor ended the walk. It
  /// may replace a hold, but must erase none.
  bool any_of(const Visitor& visit) const;
  bool any_in(Directory& directory, const Visitor& visit) const;

  Instant next_look() const { return by_time_.empty() ? kNever : by_time_.begin()->first; }
  /// Up to `limit` of the files that are to be looked at by `until`.
  std::vector<Key> due(Instant until, size_t limit) const;
  /// The last of the looks that are due at files which need only a moment more.
  Instant last_look_soon() const;
  bool delays_scan() const { return delaying_scan_ > 0; }
  /// Whether any of them is old enough for --min-age.
  bool has_of_age(Instant now) const;

 private:
  struct KeyOrder {
    using is_transparent = void;
    using View = std::pair<const Directory*, std::string_view>;
    bool operator()(const View& a, const View& b) const { return a < b; }
  };
  /// Files that are due at the same time keep the order in which they became so.
  using Schedule = std::multimap<Instant, const Key*>;
  struct Slot {
    Hold hold;
    Schedule::iterator look{};  ///< Valid unless the hold's next look is never.
  };
  using Table = std::map<Key, Slot, KeyOrder>;

  void replace(Table::value_type& entry, Hold hold);
  Table::iterator erase(Table::iterator entry);

  Table by_name_;
  Schedule by_time_;
  std::multiset<Instant> coming_of_age_;  ///< One for each file that needs to age.
  size_t delaying_scan_ = 0;
};

}  // namespace dirwatch
