#pragma once

#include <functional>

#include "deliver/files/companions.h"
#include "deliver/files/place.h"

namespace dirwatch::deliver {

/// Finds names that are free for a file and all its companions. If a.csv becomes a.1.csv, then
/// a.csv.md5 becomes a.1.csv.md5.
class SetNames {
 public:
  using Locate = std::function<Place(const Change&)>;

  SetNames(const Companions& companions, Change wanted, Locate locate)
      : companions_(companions), wanted_(std::move(wanted)), locate_(std::move(locate)) {}

  /// Takes a member: a companion's number, or 0 for the file.
  void add(uint32_t member) { members_.push_back(member); }
  /// The lowest number that is free for all; 0 stands for the names as they are.
  uint64_t first_free() const;
  std::vector<Place> places(uint64_t number) const;

 private:
  const Companions& companions_;
  Change wanted_;
  Locate locate_;
  std::vector<uint32_t> members_;
};

}  // namespace dirwatch::deliver
