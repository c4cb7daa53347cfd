#include "deliver/files/hidden_set.h"

#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Kind = PrivateName::Kind;

/// A folder is deleted whole or not at all, so what would stop that half way has to show first.
void check_tree_removable(const Place& place, uint64_t device) {
  const sys::FileInfo info = place.stat();
  if (info.type != FileType::Directory) return;
  const int result = info.starts_mount(device)
                         ? -EBUSY
                         : place.files().check_writable(place.open(kDirectoryOnly).get());
  checked(result, "cannot delete in its sub-directory {}", place.name());
  for (const Place& child : place.children()) check_tree_removable(child, info.device);
}

/// Moves all that a directory holds to `to`, which is made if it is missing, and removes it unless
/// something has arrived meanwhile. Throws on failure.
void move_contents(const Place& from, const Place& to) {
  FileOps& files = from.files();
  const WallTime mtime = from.look().mtime;
  const int made = to.make_directory(0700);
  const auto inside = to.enter(kReadDirectory);
  checked(made == 0 || made == -EEXIST ? inside->get() : made, "cannot make {}", to.path);
  if (made == 0)
    files.copy_attributes(from.open(kReadDirectory).get(), inside->get(), FileOps::Owner::Kept);
  for (const Place& child : from.children()) {
    const Place target{inside, sys::join(to.path, child.name())};
    const int result = child.rename_to(target);
    if ((result == -EXDEV || result == -EEXIST) && child.stat().type == FileType::Directory) {
      move_contents(child, target);
    } else if (result != -ENOENT) {
      checked(result, "cannot move {}", child.path);
    }
  }
  files.set_mtime(inside->get(), mtime);
  from.remove_if_empty();
}

/// Overlayfs cannot rename a directory that has come from a lower layer, but only the files in it.
/// The new sub-directories may differ in size, which must not count as a change. Returns as FileOps
/// does.
int hide_in_pieces(const Place& home, const Place& hidden, Source& folder) {
  const uint64_t before = digest_of_directories(home, folder.file);
  try {
    move_contents(home, hidden);
    folder.seen.info.inode += digest_of_directories(hidden, folder.file) - before;
    return 0;
  } catch (const FileError& error) {
    if (hidden.exists()) move_contents(hidden, home);
    return -error.code;
  }
}

/// An SMB client keeps a file open for a second after its last close. While another one has it so,
/// Samba answers a rename from a newer Linux with an error that arrives as EIO.
int rename_patiently(const Place& home, const Place& hidden, sys::Share share) {
  constexpr int kMostTries = 10;
  for (int tries = 1;; ++tries) {
    const int result = home.rename_over(hidden);
    if (result != -EIO || share != sys::Share::Smb || tries == kMostTries) return result;
    home.files().pause(300ms);
  }
}

/// Whether somebody has a file open that has just got a private name, under which nobody can open
/// it any more. A command that is being started has dirwatch's own descriptors for a moment, which
/// delays their closes.
bool is_still_open(const Place& hidden) {
  constexpr int kMostLooks = 20;
  FileOps& files = hidden.files();
  for (int look = 0; look < kMostLooks; ++look, files.pause(1ms)) {
    files.opens->catch_up();
    if (!files.opens->is_open(hidden.path)) return false;
  }
  return true;
}

}  // namespace

bool HiddenSet::hide(Source& source) {
  sys::ensure(members_.empty() == (source.companion == 0),
              "a file is hidden before its companions");
  const Place home = resolver_.source(source.file);
  // A recovery finds a companion by the name that its template gives.
  const PrivateName name = members_.empty()
                               ? PrivateName{.id = home.files().new_id(), .original = home.name()}
                               : PrivateName::with(file().name.id, source.companion,
                                                   companions_.as_in_template(home.name()));
  Member member{source.file, home, name, &source};
  const Place hidden = member.hidden();
  const std::optional<std::string> overflow = name.overflow();
  int result = overflow ? home.sibling(*overflow).open(O_WRONLY | O_CREAT | O_EXCL).get() : 0;
  if (result >= 0) result = rename_patiently(home, hidden, source.file.file_system.share);
  if (result == -EXDEV && source.file.type == FileType::Directory)
    result = hide_in_pieces(home, hidden, source);
  if (result < 0) member.unhide();
  if (result == -ENOENT) return false;
  moves_.is_immovable = result == -EPERM || result == -EACCES;
  checked(result, "cannot take {} out of its directory", source.companion == 0 ? "it" : home.path);

  // Without a lease, an open that has not been closed may be that of a writer.
  if (!source.is_guess && source.seen.writer == sys::Writer::Unknown)
    source.is_guess = is_still_open(hidden);
  // Another machine's clock proves nothing, so on a share the quiet hour starts now.
  const WallTime now = home.files().now();
  const WallTime quiet_since =
      source.file.file_system.is_remote ? now : std::min(source.seen.info.ctime, now);
  if (source.is_guess && quiet_since + kGuessQuiet > now) keep_until(quiet_since + kGuessQuiet);
  members_.push_back(std::move(member));

  // A companion that other files have too may have been written for the next of them. It stays.
  Member& last = members_.back();
  const bool is_shared = source.companion != 0 && !companions_.is_own(source.companion);
  if (!is_shared || last.is_unchanged()) return true;
  checked(rename_companion_back(last, home), "cannot give {} its name back", home.path);
  last.unhide();
  members_.pop_back();
  return false;
}

/// The rename has changed the ctime, so without a lease a new mtime now has to count as a write.
bool HiddenSet::Member::is_unchanged() const {
  if (source == nullptr) {
    const sys::FileInfo now = looked_at(look_at(hidden(), file).info, hidden().path);
    return Stamp::of(now, file.file_system).same_version(stamp());
  }
  const WallTime mtime = info().mtime;
  return source->compare(hidden()) == Source::Condition::Same &&
         (info().mtime == mtime || source->seen.writer == sys::Writer::None);
}

void HiddenSet::Member::unhide() {
  if (const auto overflow = name.overflow()) home.sibling(*overflow).unlink();
  is_hidden = false;
}

/// A new mtime that is no write still makes another key, and so takes another seal.
void HiddenSet::seal() {
  Member& file = members_.front();
  if (seal_ && (file.source == nullptr || seal_->key == file.key())) return;
  if (seal_) seal_->place.unlink();
  const bool is_folder = file.file.type == FileType::Directory;
  const sys::FileInfo inode = is_folder ? file.hidden().look() : file.info();
  has_made_seal_ =
      seal_.emplace(file.home, file.key(), inode, file.file.file_system, verdict_).make();
}

/// One rename of the file settles what a crash would mean for all.
void HiddenSet::rename_as(Kind kind, WallTime time, uint64_t number) {
  seal();
  Member& file = members_.front();
  const PrivateName name{kind,
                         file.name.id,
                         static_cast<uint32_t>(epoch_seconds(time)),
                         seal_->key,
                         static_cast<uint32_t>(number),
                         file.name.original};
  checked(file.hidden().rename_over(file.home.sibling(name.text())), "cannot rename it in {}",
          file.file.directory());
  file.name = name;
}

void HiddenSet::check_removable() const {
  for (const Member& it : members_)
    check_tree_removable(it.hidden(), it.home.directory->stat().device);
}

void HiddenSet::discard() {
  const bool is_one_file = members_.size() == 1 && file().file.type != FileType::Directory;
  if (!is_one_file) check_removable();
  if (!are_unchanged()) return give_up();

  if (keep_until_) {
    // This seal has to outlast the run, so it is worth a second try.
    seal();
    if (!seal_->made_at()) seal_->make();
    rename_as(Kind::Kept, *keep_until_ + 1s, companions_digest());
    note_taken();
    return leave_hidden();
  }
  if (!is_one_file) {
    rename_as(Kind::Spent);
    note_taken();
  }
  for (size_t i = members_.size(); i-- > 0;) {
    members_[i].hidden().remove_all();
    members_[i].unhide();
  }
  note_gone();
}

void HiddenSet::note_taken() {
  if (std::exchange(moves_.is_taken, true)) return;
  for (const Member& it : std::span(members_).subspan(1)) moves_.companions.push_back(it.file.path);
}

void HiddenSet::note_gone() {
  for (Member& member : members_) {
    if (member.is_hidden) member.unhide();
  }
  note_taken();
  if (seal_) seal_->place.unlink();
}

uint32_t HiddenSet::companions_digest() const {
  uint32_t digest = 0;
  for (const Member& member : std::span(members_).subspan(1)) digest += member.key();
  return digest;
}

void HiddenSet::leave_hidden(size_t member) {
  moves_.hidden.emplace_back(members_[member].file).path = members_[member].hidden().path;
}

void HiddenSet::give_up() {
  if (seal_) seal_->place.unlink();
  put_back();
}

void HiddenSet::undo() {
  put_back();
  if (has_made_seal_ && moves_.hidden.empty()) seal_->place.unlink();
}

/// A seal is for one name. So a file that has one gets another before it comes back under a number,
/// unless the new one would cover a companion that was written after the old.
int HiddenSet::rename_back(const Member& file, const Place& home) const {
  if (home.path == file.home.path) return file.hidden().rename_to(home);
  const sys::FileInfo inode = file.hidden().stat();
  if (inode.error != 0) return -inode.error;
  const auto seal_at = [&](const Place& place) {
    const uint32_t key = Seal::key_of(place.name(), file.stamp());
    return Seal(place, key, inode, file.file.file_system, Seal::Verdict::Succeeded);
  };
  const std::optional<WallTime> sealed = seal_at(file.home).made_at();
  const bool is_sealed =
      sealed && std::ranges::none_of(members_, [&](const Member& it) {
        return companions_.is_own(it.name.companion()) && is_written_since(it.info(), *sealed);
      });
  if (is_sealed) seal_at(home).make();
  if (is_sealed && !seal_at(home).made_at()) return -EIO;
  const int result = file.hidden().rename_to(home);
  if (sealed) seal_at(result == 0 ? file.home : home).place.unlink();
  return result;
}

/// A marker that has been written again meanwhile is replaced, as it would have been under its own
/// name. With a number it would be no marker, and be run as a file. Returns as FileOps does.
int HiddenSet::rename_companion_back(const Member& companion, Place home) const {
  const Place hidden = companion.hidden();
  if (!companions_.fit_marker(home.name())) return hidden.rename_to_free(home);
  const int result = hidden.rename_to(home);
  return result == -EEXIST ? hidden.unlink() : result;
}

/// A companion that has lost its file comes first, and is then named as a file is.
SetNames HiddenSet::names_like(Change wanted, std::function<Place(const Change&)> locate) const {
  SetNames names{companions_, std::move(wanted), std::move(locate)};
  for (const Member& it : members_) {
    names.members.emplace_back(&it == &file() ? 0 : it.name.companion(), it.home.name());
  }
  return names;
}

void HiddenSet::put_back() {
  if (members_.empty() || !members_.front().is_hidden) return;
  if (moves_.is_taken) return leave_hidden();
  try {
    if (members_.front().name.kind == Kind::Sent && seal_) rename_as(Kind::Taken);
    give_names_back();
  } catch (const std::exception& error) {
    sys::log_line(error.what());
  }
  // While the file is hidden, it stands for its companions.
  if (file().is_hidden) return leave_hidden();
  for (size_t i = 1; i < members_.size(); ++i) {
    if (members_[i].is_hidden) leave_hidden(i);
  }
}

/// The members go to their own names or, if one of those has been taken meanwhile, all to numbered
/// ones. Otherwise an old companion could vouch for a new file.
void HiddenSet::give_names_back() {
  constexpr int kMostRaces = 100;
  const Member& file = members_.front();
  const sys::FileInfo info = file.hidden().stat();
  // Where a rename is a link and an unlink, a crash can leave both names.
  const auto has_both_names = [](const Member& it, const sys::FileInfo& hidden) {
    return hidden.links > 1 && hidden.type != FileType::Directory &&
           it.home.stat().inode == hidden.inode;
  };
  const SetNames names = names_like(file.file, [this](const Change& it) {
    for (const Member& member : members_) {
      if (member.file.directory() == it.directory()) return member.home.sibling(it.name());
    }
    return resolver_.source(it);
  });
  std::vector<Place> homes = names.places(0);
  int result = -EEXIST;
  if (file.name.kind == Kind::With && companions_.fit_marker(file.home.name())) {
    result = rename_companion_back(file, file.home);
  } else if (has_both_names(file, info)) {
    result = file.hidden().unlink();
  }
  for (int races = 0; result == -EEXIST && races < kMostRaces; ++races) {
    homes = names.places(names.first_free());
    result = rename_back(file, homes.front());
  }
  if (const std::string& path = homes.front().path; result == 0) {
    moves_.returned = file.file;
    moves_.returned->path = path;
    moves_.returned->stamp = Stamp::of(info, file.file.file_system);
    if (path != file.file.path)
      sys::log("{} was replaced before it was handled; it is now {}", file.file.path, path);
  }
  for (size_t i = 0; i < members_.size(); ++i) {
    const Place hidden = members_[i].hidden();
    if (i > 0) {
      result = has_both_names(members_[i], hidden.stat())
                   ? hidden.unlink()
                   : rename_companion_back(members_[i], homes[i]);
    }
    if (result != -ENOENT) checked(result, "cannot give {} its name back", hidden.path);
    members_[i].unhide();
  }
}

bool HiddenSet::find(const Change& found, const PrivateName& name) {
  Member file{.file = found, .home = resolver_.source(found), .name = name};
  const sys::FileInfo info = file.hidden().stat();
  if (!is_there(info, file.hidden().path)) return false;
  file.file.type = info.type;
  file.found = look_at(file.hidden(), file.file);
  looked_at(file.found.info, file.hidden().path);
  members_.push_back(file);

  for (const Companions::Companion& companion : companions_.with(file.file)) {
    if (companion.bond == Companions::Bond::Fixed || name.kind == Kind::With) continue;
    const Place home = resolver_.source(companion.file);
    Member member{companion.file, home, PrivateName::with(name.id, companion.number, home.name())};
    member.found.info = member.hidden().stat();
    if (is_there(member.found.info, member.hidden().path)) members_.push_back(std::move(member));
  }
  return true;
}

bool HiddenSet::find_seal() {
  const Member& file = members_.front();
  const sys::FileInfo inode = file.hidden().look();
  for (const Seal::Verdict verdict : {Seal::Verdict::Succeeded, Seal::Verdict::Failed}) {
    verdict_ = verdict;
    if (seal_.emplace(file.home, file.name.key, inode, file.file.file_system, verdict).made_at())
      return true;
  }
  seal_.reset();
  return false;
}

void tell_of_return(const Change& file) {
  sys::log("{} went on growing after it was taken as finished; it is back, to be delivered again",
           file.path);
}

}  // namespace dirwatch::deliver
