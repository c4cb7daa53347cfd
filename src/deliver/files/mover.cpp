#include "deliver/files/mover.h"

#include <algorithm>

#include "deliver/files/temporary_file.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

using Kind = PrivateName::Kind;

Change wanted_in(const Destination& to, const Change& file, WallTime when) {
  return to.file_at(file, sys::join(to.path, to.relative_name(file, when)));
}

/// A folder is deleted whole or not at all, so what would stop that half way has to show first.
void check_removable(const Place& place, uint64_t device) {
  const sys::FileInfo info = place.stat();
  if (info.type != FileType::Directory) return;
  const int result = info.starts_mount(device)
                         ? -EBUSY
                         : place.files().check_writable(place.open(kDirectoryOnly).get());
  checked(result, "cannot delete in its sub-directory {}", place.name());
  for (const Place& child : place.children()) check_removable(child, info.device);
}

/// A file that dirwatch may not read, or a folder with a FIFO in it, can still be renamed.
bool is_uncopyable(const sys::Error& error) {
  return code_of(error) == 0 || code_of(error) == EACCES;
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

void Mover::take(std::span<Source> sources, Seal::Verdict verdict,
                 const std::function<bool(Source&)>& follows) {
  const uint64_t id = resolver_.files().new_id();
  const Destination* to = verdict == Seal::Verdict::Failed ? targets_.failed : targets_.done;
  verdict_ = verdict;
  try {
    if (!hide(sources.front(), id)) return;
    for (Source& source : sources.subspan(1)) {
      if (follows(source)) hide(source, id);
    }
    if (!are_unchanged()) return give_up();
    if (to == nullptr) return discard();
    send(*to, resolver_.files().now(), std::nullopt);
  } catch (const std::exception&) {
    put_back();
    if (has_made_seal_ && moves_.hidden.empty()) seal_->place().unlink();
    throw;
  }
}

/// Returns whether it was still there.
bool Mover::hide(Source& source, uint64_t id) {
  Member member{.file = source.file, .home = resolver_.source(source.file), .name{}};
  member.source = &source;
  member.name = {.kind = source.companion == 0 ? Kind::Taken : Kind::With,
                 .id = id,
                 .number = source.companion,
                 .original = member.home.name()};
  // A recovery finds a companion by the name that its template gives.
  if (source.companion != 0) member.name.original = companions_.as_in_template(member.home.name());
  const std::optional<std::string> overflow = member.name.overflow();
  int result =
      overflow ? member.home.sibling(*overflow).open(O_WRONLY | O_CREAT | O_EXCL).get() : 0;
  if (result >= 0) result = rename_to_hidden(member);
  if (result < 0) unhide(member);
  if (result == -ENOENT) return false;
  moves_.is_immovable = result == -EPERM || result == -EACCES;
  checked(result, "cannot take {} out of its directory",
          source.companion == 0 ? "it" : member.file.path);

  // Without a lease, an open that has not been closed may be that of a writer.
  if (!source.is_guess && source.seen.writer == sys::Writer::Unknown) {
    source.is_guess = is_still_open(member.hidden());
  }
  // Another machine's clock proves nothing, so on a share the quiet hour starts now.
  const WallTime now = member.home.files().now();
  const WallTime quiet_since =
      source.file.file_system.is_remote ? now : std::min(source.seen.info.ctime, now);
  if (source.is_guess && quiet_since + kGuessQuiet > now) {
    keep_until_ = std::max(keep_until_.value_or(now), quiet_since + kGuessQuiet);
  }
  members_.push_back(std::move(member));
  return true;
}

/// An SMB client keeps a file open for a second after its last close. While another one has it so,
/// Samba answers a rename from a newer Linux with an error that arrives as EIO.
int Mover::rename_to_hidden(const Member& member) {
  constexpr int kMostTries = 10;
  const bool is_smb = member.file.file_system.share == sys::Share::Smb;
  for (int tries = 1;; ++tries) {
    const int result = member.home.rename_over(member.hidden());
    if (result != -EIO || !is_smb || tries == kMostTries) return result;
    member.home.files().pause(300ms);
  }
}

/// The rename has changed the ctime, so without a lease a new mtime now has to count as a write.
bool Mover::are_unchanged() {
  return std::ranges::all_of(members_, [](const Member& member) {
    if (member.source == nullptr) return is_as_found(member);
    const sys::Probe& seen = member.source->seen;
    const WallTime mtime = seen.info.mtime;
    return member.source->compare(member.hidden()) == Source::Condition::Same &&
           (seen.info.mtime == mtime || seen.writer == sys::Writer::None);
  });
}

bool Mover::is_as_found(const Member& member) {
  const sys::FileInfo now = look_at(member.hidden(), member.file).info;
  checked(-now.error, "cannot look at {}", member.hidden().path);
  const FileSystem& file_system = member.file.file_system;
  return Stamp::of(now, file_system).same_version(Stamp::of(member.info(), file_system));
}

/// A new mtime that is no write still makes another key, and so takes another seal.
void Mover::seal() {
  Member& file = members_.front();
  if (seal_ && (file.source == nullptr || seal_->key() == file.key())) return;
  if (seal_) seal_->place().unlink();
  const bool is_folder = file.file.type == FileType::Directory;
  const sys::FileInfo inode = is_folder ? file.hidden().stat() : file.info();
  checked(-inode.error, "cannot look at {}", file.hidden().path);
  has_made_seal_ =
      seal_.emplace(file.home, file.key(), inode, file.file.file_system, verdict_).make();
}

/// One rename of the file settles what a crash would mean for all.
void Mover::rename_as(Kind kind, WallTime time, uint32_t number) {
  seal();
  Member& file = members_.front();
  const PrivateName name{
      kind,   file.name.id,      static_cast<uint32_t>(epoch_seconds(time)), seal_.value().key(),
      number, file.name.original};
  checked(file.hidden().rename_over(file.home.sibling(name.text())), "cannot rename it in {}",
          file.file.directory());
  file.name = name;
}

/// `number` is given when a move that a crash has cut short is resumed.
void Mover::send(const Destination& to, WallTime when, std::optional<uint64_t> number) {
  SetNames names(companions_, wanted_in(to, members_.front().file, when),
                 [&](const Change& it) { return resolver_.destination(to.path, it.below()); });
  for (const Member& member : members_) names.add(member.companion(), member.home.name());

  // A crash may have left the number unused, and another set may have had it since.
  uint64_t chosen = number.value_or(0);
  bool resumes = number.has_value();
  std::vector<Place> targets = resumes ? names.places(chosen) : std::vector<Place>();
  for (size_t i = 0; resumes && i < targets.size(); ++i) {
    resumes = !targets[i].exists() || !names.shares_number(i) ||
              are_alike(targets[i], members_[i].hidden());
  }

  std::vector<std::unique_ptr<TemporaryFile>> copies;
  std::vector<Place> contents;
  // Another set may take the same number at the same moment. The loser chooses again.
  const auto try_to_place = [&] {
    constexpr int kMostRaces = 100;
    int result = -EEXIST;
    for (int races = 0; result == -EEXIST && races < kMostRaces; ++races) {
      if (!resumes && (members_.size() > 1 || !copies.empty())) {
        chosen = names.first_free();
        rename_as(Kind::Sent, when, static_cast<uint32_t>(chosen));
      }
      targets = names.places(chosen);
      result = place_all(names, targets, contents, resumes);
      resumes = resumes && result != -EEXIST;
    }
    if (result != -EXDEV) checked(result, "cannot move it to {}", targets.front().path);
    return result == 0;
  };
  const auto try_to_rename = [&] {
    if (!try_to_place()) return false;
    for (Member& member : members_) unhide(member);
    moves_.moved_to = targets.front().path;
    finish();
    return true;
  };

  // The inode stays behind if a writer may still have it, or an NFS client may still reach it.
  const bool needs_copy = keep_until_ || members_.front().file.file_system.needs_new_inode();
  if (!needs_copy && try_to_rename()) return;
  try {
    seal();
    for (const Member& member : members_) {
      check_removable(member.hidden(), member.home.directory->stat().device);
      copies.push_back(TemporaryFile::copy_of(member.hidden(), member.file.follow(),
                                              to.inside(resolver_), FileOps::Owner::Kept,
                                              cancelled_));
      copies.back()->close();
    }
  } catch (const sys::Error& error) {
    copies.clear();
    if (needs_copy && is_uncopyable(error) && try_to_rename()) return;
    throw;
  }
  for (const auto& copy : copies) contents.push_back(copy->place());
  if (!are_unchanged()) return give_up();
  if (!try_to_place()) checked(-EXDEV, "cannot move it to {}", targets.front().path);
  try {
    for (const Place& target : targets) target.sync_directory();
    discard();
  } catch (const std::exception&) {
    if (!moves_.is_taken) withdraw(targets);
    if (moves_.is_taken) moves_.moved_to = targets.front().path;
    throw;
  }
  if (moves_.is_taken) {
    moves_.moved_to = targets.front().path;
  } else if (verdict_ == Seal::Verdict::Failed) {
    // The file has changed and is run again, so no failure would stand for this copy.
    for (const Place& target : targets) target.remove_all();
  }
}

/// A copy that cannot be taken back must not get a twin. So the move then stands, and recovery
/// finishes it.
void Mover::withdraw(const std::vector<Place>& copies) {
  try {
    for (const Place& copy : copies) copy.remove_all();
  } catch (const sys::Error&) {
    note_taken();
  }
}

/// Renames the members to their targets, or their copies if there are any: all of them, or none.
/// Returns as FileOps does.
int Mover::place_all(const SetNames& names, std::vector<Place>& targets,
                     const std::vector<Place>& copies, bool resumes) {
  const auto content = [&](size_t i) { return copies.empty() ? members_[i].hidden() : copies[i]; };
  for (size_t i = members_.size(); i-- > 0;) {
    if (resumes && !copies.empty() && are_alike(targets[i], content(i))) continue;
    // Across mounts, rename(2) says so before it looks at any name.
    const int result = members_.size() > 1 && names.shares_number(i)
                           ? content(i).rename_to(targets[i])
                           : content(i).rename_to_free(targets[i]);
    if (result == 0) continue;
    for (size_t placed = i + 1; placed < members_.size(); ++placed) {
      targets[placed].rename_over(content(placed));
    }
    return result;
  }
  return 0;
}

void Mover::discard() {
  Member& file = members_.front();
  if (!are_unchanged()) return give_up();
  const bool is_one_file = members_.size() == 1 && file.file.type != FileType::Directory;
  if (!is_one_file) check_removable(file.hidden(), file.home.directory->stat().device);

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
    unhide(members_[i]);
  }
  finish();
}

void Mover::note_taken() {
  if (std::exchange(moves_.is_taken, true)) return;
  for (const Member& member : members_) {
    if (&member != &members_.front()) moves_.companions.push_back(member.file.path);
  }
}

void Mover::finish() {
  note_taken();
  if (seal_) seal_->place().unlink();
}

uint32_t Mover::companions_digest() const {
  uint32_t digest = 0;
  for (const Member& member : std::span(members_).subspan(1)) digest += member.key();
  return digest;
}

void Mover::leave_hidden() {
  moves_.hidden.emplace_back(members_.front().file).path = members_.front().hidden().path;
}

/// For files that are not the version that was handled.
void Mover::give_up() {
  if (seal_) seal_->place().unlink();
  put_back();
}

/// Clears up after a member that no longer has its private name.
void Mover::unhide(Member& member) {
  if (const auto overflow = member.name.overflow()) member.home.sibling(*overflow).unlink();
  member.is_hidden = false;
}

/// A seal is for one name. So a file that has one gets another before it comes back under a number.
int Mover::rename_back(const Member& file, const Place& home) {
  if (home.path == file.home.path) return file.hidden().rename_to(home);
  const sys::FileInfo inode = file.hidden().stat();
  if (inode.error != 0) return -inode.error;
  const FileSystem& file_system = file.file.file_system;
  const auto seal_at = [&](const Place& place) {
    const uint32_t key = Seal::key_of(place.name(), Stamp::of(file.info(), file_system));
    return Seal(place, key, inode, file_system, Seal::Verdict::Succeeded);
  };
  const bool is_sealed = seal_at(file.home).made_at().has_value();
  if (is_sealed) seal_at(home).make();
  if (is_sealed && !seal_at(home).made_at()) return -EIO;
  const int result = file.hidden().rename_to(home);
  if (is_sealed) seal_at(result == 0 ? file.home : home).place().unlink();
  return result;
}

/// Returns where the members are to go: to their own names or, if one of those has been taken
/// meanwhile, all to numbered ones. Otherwise an old companion could vouch for a new file.
std::vector<Place> Mover::free_homes() const {
  const Member& file = members_.front();
  SetNames names(companions_, file.file, [this](const Change& it) {
    for (const Member& member : members_) {
      if (member.file.directory() == it.directory()) return member.home.sibling(it.name());
    }
    return resolver_.source(it);
  });
  for (const Member& member : members_) {
    if (&member == &file || member.is_hidden)
      names.add(&member == &file ? 0 : member.companion(), member.home.name());
  }
  return names.places(names.first_free());
}

void Mover::put_back() {
  if (members_.empty() || !members_.front().is_hidden) return;
  if (moves_.is_taken) return leave_hidden();
  try {
    if (members_.front().name.kind == Kind::Sent && seal_) rename_as(Kind::Taken);
    give_names_back();
  } catch (const std::exception& error) {
    sys::log_line(error.what());
  }
  // While the file is hidden, it stands for its companions.
  for (const Member& member :
       std::span(members_).first(members_.front().is_hidden ? 1 : members_.size())) {
    if (member.is_hidden) moves_.hidden.emplace_back(member.file).path = member.hidden().path;
  }
}

void Mover::give_names_back() {
  constexpr int kMostRaces = 100;
  Member& file = members_.front();
  const sys::FileInfo info = file.hidden().stat();
  // Where a rename is a link and an unlink, a crash can leave both names.
  const auto has_both_names = [](const Member& it, const sys::FileInfo& hidden) {
    return hidden.links > 1 && hidden.type != FileType::Directory &&
           it.home.stat().inode == hidden.inode;
  };
  std::vector<Place> homes;
  int result = -EEXIST;
  if (has_both_names(file, info)) {
    for (const Member& member : members_) {
      if (member.is_hidden) homes.push_back(member.home);
    }
    result = file.hidden().unlink();
  }
  for (int races = 0; result == -EEXIST && races < kMostRaces; ++races) {
    homes = free_homes();
    result = rename_back(file, homes.front());
  }
  if (result == 0) {
    moves_.returned = file.file;
    moves_.returned->path = homes.front().path;
    moves_.returned->stamp = Stamp::of(info, file.file.file_system);
    if (homes.front().path != file.file.path) {
      sys::log("{} was replaced before it was handled; it is now {}", file.file.path,
               homes.front().path);
    }
  }
  auto home = homes.begin();
  for (Member& member : members_) {
    if (!member.is_hidden) continue;
    const Place hidden = member.hidden();
    if (&member != &file) {
      result =
          has_both_names(member, hidden.stat()) ? hidden.unlink() : hidden.rename_to_free(*home);
    }
    if (result != -ENOENT) checked(result, "cannot give {} its name back", hidden.path);
    unhide(member);
    ++home;
  }
}

/// Returns whether the file is still there.
bool Mover::find_members(const Change& found, const PrivateName& name) {
  Member file{.file = found, .home = resolver_.source(found), .name = name};
  const sys::FileInfo info = file.hidden().stat();
  if (sys::is_absent(info.error)) return false;
  checked(-info.error, "cannot look at {}", file.hidden().path);
  file.file.type = info.type;
  file.found = look_at(file.hidden(), file.file);
  members_.push_back(file);

  for (const Companions::Companion& companion : companions_.with(file.file)) {
    if (companion.bond == Companions::Bond::Fixed || name.kind == Kind::With) continue;
    Member member{.file = companion.file, .home = resolver_.source(companion.file), .name{}};
    member.name = {Kind::With, name.id, 0, 0, companion.number, member.home.name()};
    member.found.info = member.hidden().stat();
    if (!sys::is_absent(member.found.info.error)) members_.push_back(std::move(member));
  }
  for (const Member& it : members_) {
    checked(-it.info().error, "cannot look at {}", it.hidden().path);
  }
  return true;
}

/// Finds the file's seal, and with it whether the file had succeeded.
bool Mover::is_believed(const Knowledge& knowledge) {
  const Member& file = members_.front();
  if (file.name.kind == Kind::Taken || file.name.is_follower()) return false;
  const sys::FileInfo inode = file.hidden().stat();
  checked(-inode.error, "cannot look at {}", file.hidden().path);
  for (const Seal::Verdict verdict : {Seal::Verdict::Succeeded, Seal::Verdict::Failed}) {
    verdict_ = verdict;
    seal_.emplace(file.home, file.name.key, inode, file.file.file_system, verdict);
    if (seal_->made_at()) return true;
  }
  // The name does not say where a file is being sent, so that always takes the seal.
  if (knowledge.is_own && file.name.kind != Kind::Sent) return true;
  seal_.reset();
  return false;
}

void Mover::recover(const Change& found, const PrivateName& name, const Knowledge& knowledge) {
  if (!find_members(found, name)) return;
  Member& file = members_.front();
  const WallTime now = resolver_.files().now();
  const WallTime time{std::chrono::seconds(name.time)};

  if (knowledge.recorded) {
    std::vector<sys::FileInfo> infos;
    for (const Member& member : members_) infos.push_back(member.info());
    keep_until_ = time + kGuessQuiet;
    moves_.was_handled = true;
    return knowledge.recorded->same_version(combined_stamp(infos)) ? discard() : put_back();
  }
  if (!is_believed(knowledge)) return put_back();

  const bool is_half_deleted = name.kind == Kind::Spent && file.file.type == FileType::Directory;
  const bool has_changed = (file.key() != name.key && !is_half_deleted) ||
                           (name.kind == Kind::Kept && companions_digest() != name.number);
  const Destination* to = verdict_ == Seal::Verdict::Failed ? targets_.failed : targets_.done;
  if (has_changed || (name.kind == Kind::Sent && to == nullptr)) {
    has_changed ? give_up() : put_back();
    moves_.was_handled = true;
    if (name.kind == Kind::Kept && moves_.returned) tell_of_return(file.file);
  } else if (name.kind == Kind::Sent) {
    // The name does not say whether the set was handled on a guess, so without a lease it was.
    if (file.found.writer != sys::Writer::None) keep_until_ = now + kGuessQuiet;
    send(*to, time, name.number);
  } else if (name.kind == Kind::Kept && (now < time || file.found.writer == sys::Writer::Present)) {
    leave_hidden();
  } else {
    sys::trace("deleting {}", file.hidden().path);
    discard();
  }
}

std::vector<std::string> Mover::targets_for(std::span<const Source> sources, const Destination& to,
                                            Resolver& resolver, const Companions& companions) {
  // No directory may be made, and in one that is missing no name is taken.
  const auto nowhere = std::make_shared<const Descriptor>(resolver.files(), -EBADF);
  const auto locate = [&](const Change& it) -> Place {
    try {
      return resolver.below(to.path, it.below(), Resolver::Missing::Fail);
    } catch (const FileError&) {
      return {nowhere, it.path};
    }
  };
  const Change wanted = wanted_in(to, sources.front().file, resolver.files().now());
  SetNames names(companions, wanted, locate);
  for (const Source& source : sources) names.add(source.companion, source.file.name());
  std::vector<std::string> paths;
  for (const Place& place : names.places(names.first_free())) paths.push_back(place.path);
  return paths;
}

void tell_of_return(const Change& file) {
  sys::log("{} went on growing after it was taken as finished; it is back, to be delivered again",
           file.path);
}

}  // namespace dirwatch::deliver
