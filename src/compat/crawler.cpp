#include "compat/crawler.h"

#include <utility>

#include "sys/directory.h"
#include "sys/error.h"

namespace dirwatch::compat {
namespace {

/// Few enough that the events which the listings themselves cause cannot fill the queue.
constexpr size_t kDirectoriesPerSlice = 128;

/// A final slash makes the kernel follow a symlink, which only a root may be.
std::string path_to_open(const Place& place, const std::string& path) {
  return place.parent == kNoParent ? path : path.substr(0, path.size() - 1);
}

}  // namespace

void Crawler::note(const sys::InotifyEvent& event) {
  if ((event.mask & IN_MOVE_SELF) != 0) have_directories_moved_ = true;
  if ((event.mask & IN_ISDIR) == 0 || event.name.empty()) return;
  if ((event.mask & IN_CREATE) != 0) request({event.wd, event.name}, Cause::Creation);
  if ((event.mask & IN_MOVED_TO) != 0) request({event.wd, event.name}, Cause::Arrival);
  if ((event.mask & IN_ATTRIB) != 0) request({event.wd, event.name}, Cause::Retry);
}

void Crawler::repair() {
  is_repairing_ = have_directories_moved_ = true;
  tree_.mark_all_unlisted();
  for (const int root : tree_.roots()) {
    const Place& place = tree_.find(root)->place;
    if (place.name.ends_with('/')) request(place, Cause::Repair);
  }
}

int Crawler::advance(Listings& listings) {
  // What this slice finds waits for a later one, by when the events about it have been handled.
  std::map<Place, Cause> slice;
  while (!wanted_.empty() && slice.size() < kDirectoriesPerSlice) {
    slice.insert(wanted_.extract(wanted_.begin()));
  }

  for (const auto& [place, cause] : slice) {
    if (place.parent != kNoParent && tree_.find(place.parent) == nullptr) continue;
    const int error = visit(place, cause, listings);
    if (sys::is_absent(error) || error == ELOOP) {
      if (place.parent != kNoParent) missed_.try_emplace(place, cause);
    } else if (error != 0 && cause != Cause::Retry) {
      // Copying tools make a private directory first, and give it its final mode afterwards.
      if (error == EACCES && place.parent != kNoParent) {
        tree_.release(tree_.acquire(tree_.path(place.parent), IN_ONLYDIR | IN_ATTRIB));
        request(place, Cause::Retry);
      }
      if (cause != Cause::Start || has_started_) {
        warn(place, error);
      } else if (error != EACCES) {
        return error;
      }
    }
  }
  return 0;
}

void Crawler::review() {
  has_started_ = true;
  if (std::exchange(have_directories_moved_, false)) {
    wanted_.merge(missed_);
    missed_.clear();
  }
  std::erase_if(missed_, [&](const auto& missed) {
    const Place& place = missed.first;
    if (tree_.find(place.parent) == nullptr || tree_.is_in_place(place.parent)) return true;
    if (tree_.is_in_place(tree_.root_of(place.parent))) return false;
    // No event tells where a root has gone.
    warn(place, ENOENT);
    return true;
  });
  if (is_repairing_ && wanted_.empty() && missed_.empty()) {
    tree_.remove_unlisted();
    is_repairing_ = false;
  }
}

int Crawler::visit(const Place& place, Cause cause, Listings& listings) {
  const std::string path = tree_.path(place);
  const bool was_announced = cause == Cause::Creation || cause == Cause::Arrival;
  // As in inotifywait, an @path does not apply to a directory that comes later.
  const bool may_be_excluded =
      place.parent != kNoParent && !was_announced && cause != Cause::Inside;
  if (may_be_excluded && options_.excluded.contains(path) && tree_.directory_at(path) == 0)
    return 0;
  const int wd = tree_.acquire(path_to_open(place, path), IN_ONLYDIR | IN_DONT_FOLLOW);
  if (wd < 0) return -wd;

  const Watch* known = tree_.find(wd);
  if (known != nullptr && known->is_listed) {
    if (known->place == place) return 0;
    if (!tree_.is_in_place(place.parent)) return ENOENT;
    // A root that turns out to lie inside another one is renamed along with its new ancestors.
    if (known->place == Place{kNoParent, path}) tree_.move(wd, place);
    return 0;
  }
  Listing listing{was_announced};
  if (cause == Cause::Creation) listing.made = WallTime::min();
  if (cause == Cause::Inside) listing.made = tree_.find(place.parent)->made;
  const bool is_other_root = known == nullptr && place.parent == kNoParent;
  const bool is_news = known == nullptr && cause != Cause::Start;
  if (const int error = is_other_root ? ENOENT : list(wd, place, path, is_news, listing)) {
    tree_.release(wd);
    return error;
  }

  if (known == nullptr) {
    tree_.insert(wd, {.place = place, .is_initial = cause == Cause::Start, .made = listing.made});
  } else if (known->place.parent != kNoParent && place.parent != kNoParent) {
    tree_.move(wd, place);
  }
  tree_.find(wd)->is_listed = true;

  Cause below = cause == Cause::Start ? Cause::Start : Cause::Repair;
  if (is_news) below = Cause::Inside;
  for (const auto& [name, type] : listing.entries) {
    if (type == sys::FileType::Directory) request({wd, name}, below);
  }
  if (is_news) listings.emplace(wd, std::move(listing));
  return 0;
}

int Crawler::list(int wd, const Place& place, const std::string& path, bool wants_files,
                  Listing& listing) {
  const sys::Fd directory = sys::open_directory(path_to_open(place, path), sys::Follow::No);
  if (!directory) return errno;
  // Both the directory's own watch and its parent's hear of a listing.
  if (has_started_) {
    tree_.hide_own({wd, ""}, kReads);
    tree_.hide_own(place, kReads);
  }

  // Renames may have put some other directory at the path, before the watch or after it.
  if (const int found = tree_.acquire(path, IN_ONLYDIR); found != wd) {
    tree_.release(found);
    return found == -ENAMETOOLONG ? ENAMETOOLONG : ENOENT;
  }
  if (!tree_.is_in_place(place.parent)) return ENOENT;

  if (listing.made) {
    const WallTime birth = sys::stat_fd(directory.get()).birth;
    if (listing.made == WallTime::min()) listing.made = birth;
    if (birth < *listing.made) listing.made.reset();
  }
  return sys::read_directory(
      directory.get(), [&](std::string_view name, std::optional<sys::FileType> listed) {
        const sys::FileType type =
            listed ? *listed : sys::stat_at(directory.get(), name.data(), sys::Follow::No).type;
        if (wants_files || type == sys::FileType::Directory) listing.entries.emplace(name, type);
        if (!listing.made || type == sys::FileType::Directory) return;
        // A hard link is older than its directory too, but has a second name.
        const sys::FileInfo info = sys::stat_at(directory.get(), name.data(), sys::Follow::No);
        if (info.links == 1 && info.birth != WallTime{} && info.birth < *listing.made)
          listing.older.emplace(name);
      });
}

void Crawler::warn(const Place& place, int error) const {
  options_.messages.problem(sys::formatted("Couldn't watch new directory {}: {}",
                                           sys::printable(tree_.path(place)),
                                           sys::describe(error)));
}

}  // namespace dirwatch::compat
