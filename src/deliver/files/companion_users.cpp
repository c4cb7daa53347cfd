#include "deliver/files/companion_users.h"

#include "model/own_names.h"

namespace dirwatch::deliver {

bool CompanionUsers::follows(const Source& companion, const Source& file, const Place& home) {
  using enum Companions::Bond;
  const Companions::Bond bond = companions_.bond(companion.companion);
  if (bond == Own) return true;
  if (bond == Marker && is_early(companion, file)) return false;
  const std::string path = companions_.as_in_template(companion.file.path);
  const auto is_needed = [&](bool must_be_new) {
    return has_other_user(*listing_of(file.file, home, must_be_new), path, home);
  };
  // A marker leaves only once, so it is worth a listing of its own.
  return !is_needed(false) && !(bond == Marker && is_needed(true));
}

/// rsync sends _SUCCESS before the files that it stands for, and more of those may be on their way.
bool CompanionUsers::is_early(const Source& marker, const Source& file) {
  const WallTime ctime = marker.seen.info.ctime;
  const std::lock_guard lock(mutex_);
  if (ctime < file.seen.info.ctime) early_[marker.file.path] = ctime;
  const auto found = early_.find(marker.file.path);
  if (found != early_.end() && found->second == ctime) return true;
  early_.erase(marker.file.path);
  return false;
}

std::shared_ptr<CompanionUsers::Listing> CompanionUsers::listing_of(const Change& file,
                                                                    const Place& home,
                                                                    bool must_be_new) {
  constexpr Duration kLifePerName = 100us;
  const std::string directory(file.directory());
  const WallTime now = home.files().now();
  const auto is_outdated = [now](const auto& it) {
    return now < it.second->made || now >= it.second->until;
  };
  if (const std::lock_guard lock(mutex_); !must_be_new) {
    const auto found = listings_.find(directory);
    if (found != listings_.end() && !is_outdated(*found)) return found->second;
  }

  std::vector<std::string> names;
  checked(home.files().list(home.directory->get(), names), "cannot read {}", directory);
  auto listing = std::make_shared<Listing>(Listing{now, now + kLifePerName * std::ssize(names)});
  Change user = file;
  for (const std::string& name : names) {
    user.path = sys::join(directory, name);
    const bool is_selected = options_.folders || options_.filter->selects(user.slash_below());
    if (!is_selected || is_partial_name(name) || is_deleted_name(name) || companions_.fit(name)) {
      continue;
    }
    for (const Companions::Companion& it : companions_.with(user)) {
      if (it.bond != Companions::Bond::Own) listing->users[it.file.path].push_back(name);
    }
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(listings_, is_outdated);
  return listings_[directory] = std::move(listing);
}

bool CompanionUsers::has_other_user(Listing& listing, const std::string& companion,
                                    const Place& home) {
  for (std::unique_lock lock(mutex_);;) {
    std::vector<std::string>& users = listing.users[companion];
    if (users.empty()) return false;
    const std::string name = users.back();
    lock.unlock();
    const sys::FileInfo info = home.sibling(name).stat();
    if (!sys::is_absent(info.error)) checked(-info.error, "cannot look at {}", name);
    const bool is_unit = info.type == FileType::Directory ? options_.folders : info.error == 0;
    if (is_unit && name != home.name()) return true;
    lock.lock();
    if (!users.empty() && users.back() == name) users.pop_back();
  }
}

}  // namespace dirwatch::deliver
