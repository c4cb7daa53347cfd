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

  /// Takes a member, by a companion's number or 0 for the file, and the name that it has now.
  void add(uint32_t member, std::string_view name) { members_.emplace_back(member, name); }
  /// The lowest number that is free for all; 0 stands for the names as they are.
  uint64_t first_free() const;
  std::vector<Place> places(uint64_t number) const;
  /// A marker for a whole directory has one name whatever the number, and so has a.xml for a file
  /// a, since {.} takes the number of a.1 for an extension. Such a member gets a number of its own.
  bool shares_number(size_t member) const;

 private:
  using Member = std::pair<uint32_t, std::string>;

  Change named(const Member& member, uint64_t number) const;

  const Companions& companions_;
  Change wanted_;
  Locate locate_;
  std::vector<Member> members_;
};

}  // namespace dirwatch::deliver
