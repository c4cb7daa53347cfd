#pragma once

#include <map>
#include <set>

#include "deliver/listener.h"

namespace dirwatch::deliver {

/// The one record of the files that have failed, in earlier runs too. The state keeps a copy.
///
/// A failure is known by where its file lies. So one that was set aside is its own failure,
/// whatever becomes of later files that arrive under its name.
class Failures {
 public:
  Failures(DeliveryListener& listener, const std::vector<Receipt>& earlier);

  /// Sees every receipt.
  void note(const Receipt& receipt);
  /// For a file that was set aside at `place` and is back. It is a failure until it has succeeded.
  void note_return(const std::string& place, const Change& file);
  void drop(const std::string& place);

  /// The failures that lie at `path` or have arrived there. For an empty one, all of them.
  std::vector<Receipt> named(const std::string& path) const;
  /// The next few places after `after`, to look whether their files are still there.
  std::vector<std::string> places_after(const std::string& after, size_t limit) const;
  bool has(const std::string& place) const { return by_place_.contains(place); }
  size_t size() const { return by_place_.size(); }
  bool is_set_aside(const std::string& place) const {
    return !by_place_.at(place).moved_to.empty();
  }
  bool any_set_aside() const { return !set_aside_.empty(); }

 private:
  void add(const Receipt& failure);
  void insert(const Receipt& failure);

  DeliveryListener& listener_;
  std::map<std::string, Receipt> by_place_;
  /// Each path of arrival, and its place.
  std::set<std::pair<std::string, std::string>> set_aside_;
};

}  // namespace dirwatch::deliver
