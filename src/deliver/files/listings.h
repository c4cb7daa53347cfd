#pragma once

#include <functional>
#include <unordered_map>

#include "deliver/files/place.h"

namespace dirwatch::deliver {

/// Recent listings of directories, each sorted into groups of names.
///
/// Listing a directory for each of its files would take quadratic time, so jobs share a listing for
/// a time that grows with its length. Safe to use from several threads.
class Listings {
 public:
  using Groups = std::unordered_map<std::string, std::vector<std::string>>;
  using Sort = std::function<void(const std::string& name, Groups& groups)>;

  /// A listing of the place's directory, made after `since`. Throws if that cannot be read.
  std::shared_ptr<Groups> beside(const Place& place, WallTime since, const Sort& sort) {
    constexpr Duration kLifePerName = 100us;
    const std::string directory(sys::parent_of(place.path));
    const WallTime now = place.files().now();
    std::unique_lock lock(mutex_);
    std::erase_if(listings_,
                  [now](const auto& it) { return now < it.second.made || now >= it.second.until; });
    const auto found = listings_.find(directory);
    if (found != listings_.end() && found->second.made > since) return found->second.groups;
    lock.unlock();

    const std::vector<std::string> names = place.directory->list(directory);
    auto groups = std::make_shared<Groups>();
    for (const std::string& name : names) sort(name, *groups);
    lock.lock();
    listings_[directory] = {now, now + kLifePerName * std::ssize(names), groups};
    return groups;
  }

 private:
  struct Listing {
    WallTime made;
    WallTime until;
    std::shared_ptr<Groups> groups;
  };

  std::mutex mutex_;
  std::map<std::string, Listing> listings_;
};

}  // namespace dirwatch::deliver
