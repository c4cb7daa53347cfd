#include "deliver/files/companion_users.h"

#include "deliver/files/private_name.h"
#include "model/own_names.h"

namespace dirwatch::deliver {

void CompanionUsers::recall(const std::vector<Receipt>& failures, Recall delivered) {
  for (const Receipt& it : failures) {
    if (it.change.is_notice() || it.fate == Receipt::Fate::Stuck) continue;
    note_failure(it.change, it.time);
  }
  const std::lock_guard lock(mutex_);
  succeeded_.clear();
  delivered_ = std::move(delivered);
}

void CompanionUsers::note_success(const Change& file) {
  const std::lock_guard lock(mutex_);
  if (!options_.consumes_files()) succeeded_[lasting_hash(file.path)] = digest_of(file.stamp);
  const auto failed = failed_.find(file.directory());
  if (failed != failed_.end()) failed->second.erase(std::string(file.name()));
}

void CompanionUsers::note_failure(const Change& file, WallTime when) {
  const std::lock_guard lock(mutex_);
  failed_[std::string(file.directory())][std::string(file.name())] = when;
}

CompanionUsers::Standing CompanionUsers::standing_of(const Source& companion, const Source& file,
                                                     const Place& home) {
  using enum Standing;
  const Companions::Bond bond = companions_.bond(companion.companion);
  const auto is_needed = [&](WallTime it) {
    return has_other_user(companion, file.file, home, it);
  };
  if (bond == Companions::Bond::Own) return Served;
  if (bond == Companions::Bond::Shared) return is_needed(WallTime::min()) ? Needed : Served;
  // A marker serves only once, so it is worth a listing of its own.
  if (is_early(companion, file) || is_needed(WallTime::min()) || is_needed(WallTime::max()))
    return Needed;
  return has_failure(companion, file.file) ? Broken : Served;
}

/// What failed before the marker was written belongs to an earlier set. Its ctime will not do for
/// that, since a move that fails renames the marker and back.
bool CompanionUsers::has_failure(const Source& marker, const Change& file) {
  const WallTime written = std::min(marker.written_at(), marker.seen.info.ctime);
  const std::lock_guard lock(mutex_);
  const auto failed = failed_.find(file.directory());
  if (failed == failed_.end()) return false;
  std::erase_if(failed->second, [&](const auto& it) { return it.second < written; });
  return !failed->second.empty();
}

/// For a file that is still in its directory, and is to stay there.
bool CompanionUsers::has_succeeded(const Place& place, const Change& like) {
  const Stamp stamp = glance_at(place, like).stamp();
  std::unique_lock lock(mutex_);
  const auto found = succeeded_.find(lasting_hash(place.path));
  if (found != succeeded_.end() && found->second == digest_of(stamp)) return true;
  const Recall delivered = delivered_;
  lock.unlock();
  bool is_known = false;
  if (!delivered) return false;
  delivered(place.path, [&](const KnownFile& it) { is_known |= it.stamp.same_version(stamp); });
  return is_known;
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

/// Goes by a listing that was made after `since`.
bool CompanionUsers::has_other_user(const Source& companion, const Change& file, const Place& home,
                                    WallTime since) {
  Change user = file;
  const auto listing =
      listings_.beside(home, since, [&](const auto& name, Listings::Groups& users) {
        user.path = sys::join(file.directory(), name);
        const bool is_selected =
            options_.sets.folders || options_.sets.filter->selects(user.slash_below());
        if (!is_selected || is_partial_name(name) || is_deleted_name(name) || companions_.fit(name))
          return;
        for (const Companions::Companion& it : companions_.with(user)) {
          if (it.bond != Companions::Bond::Own) users[it.file.path].push_back(name);
        }
      });

  const std::string path = companions_.as_in_template(companion.file.path);
  const bool may_stay = !options_.consumes_files() && companions_.is_marker(companion.companion);
  for (std::unique_lock lock(mutex_);;) {
    std::vector<std::string>& users = (*listing)[path];
    if (users.empty()) return false;
    const std::string name = users.back();
    lock.unlock();
    const sys::FileInfo info = home.sibling(name).stat();
    const bool is_unit =
        info.type == FileType::Directory ? options_.sets.folders : is_there(info, name);
    if (is_unit && name != home.name() &&
        !(may_stay && has_succeeded(home.sibling(name), companion.file))) {
      return true;
    }
    lock.lock();
    if (!users.empty() && users.back() == name) users.pop_back();
  }
}

}  // namespace dirwatch::deliver
