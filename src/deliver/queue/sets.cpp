#include "deliver/queue/sets.h"

#include <algorithm>
#include <utility>

#include "deliver/files/source.h"

namespace dirwatch::deliver {
namespace {

/// wget and others close a file, and then give it the mtime of its original. That is a part of the
/// same writing. A touch is not: it sets the mtime to the present, or moves it on towards that.
bool is_touch(const Change& retimed, WallTime former_mtime) {
  const WallTime mtime = retimed.stamp.mtime;
  const WallTime ctime = retimed.status.ctime;
  return mtime == ctime || (former_mtime + kStampTick < mtime && mtime < ctime + kStampTick);
}

}  // namespace

Sets::Sets(const SetOptions& options, const Companions& companions, DeliveryListener& listener,
           const std::vector<CompanionUse>& earlier)
    : options_(options), companions_(companions), listener_(listener) {
  for (const CompanionUse& use : earlier) known_[use.companion].uses.emplace(use.file, use);
}

std::unordered_set<std::string> Sets::note_companion(const Entry& entry, bool is_to_leave) {
  const Change& companion = entry.change;
  const std::string path = companions_.as_in_template(companion.path);
  Known& known = known_[path];
  if (entry.outcome == Receipt::Outcome::Retimed && !is_touch(companion, entry.former_mtime)) {
    // The uses are stored by version, so they follow the companion to its new mtime.
    known.stamp = companion.stamp;
    known.restamped = ++news_;
    const uint64_t former = digest_of({known.stamp.identity, known.stamp.size, entry.former_mtime});
    for (auto& [file, use] : known.uses) {
      if (use.version != former) continue;
      use.version = digest_of(known.stamp);
      listener_.on_companion_use(use, true);
    }
    return {};
  }
  // A listing can come upon a version after a job has used it. So the stamp decides, unless the
  // event itself shows that the companion is a new one.
  const bool is_new = companion.kind == EventKind::MovedTo
                          ? known.stamp.same_version(companion.stamp)
                          : companion.kind != EventKind::Existing;
  known.news = ++news_;
  if (is_new) known.renewed = known.news;
  if (is_new || known.was_used_as_other_than(digest_of(companion.stamp))) renew(known);
  known.stamp = kRemoved.has(companion.kind) ? Stamp{} : companion.stamp;
  known.is_to_leave = is_to_leave;
  known.since = companion.time;
  known.is_guess = companion.is_guess;
  std::unordered_set<std::string> waiting = std::exchange(known.waiting, {});
  drop_if_unused(path);
  return waiting;
}

/// A companion that is written again, or has gone, has vouched for no file.
void Sets::renew(Known& known) {
  for (const auto& [file, use] : std::exchange(known.uses, {}))
    listener_.on_companion_use(use, false);
}

void Sets::note_gone(const std::string& path) {
  const std::string companion = companions_.as_in_template(path);
  const auto known = known_.find(companion);
  if (known == known_.end()) return;
  renew(known->second);
  known->second.is_to_leave = false;
  drop_if_unused(companion);
}

void Sets::note_uses(const std::vector<CompanionUse>& uses, uint64_t since) {
  for (CompanionUse use : uses) {
    Known& known = known_[use.companion];
    const uint64_t reported = digest_of(known.stamp);
    if (known.restamped > since) use.version = reported;
    if (known.renewed > since || (known.news > since && use.version != reported)) continue;
    if (known.was_used_as_other_than(use.version)) renew(known);
    known.uses.insert_or_assign(use.file, use);
    listener_.on_companion_use(use, true);
  }
}

std::vector<Obstacle> Sets::lone_companions(size_t limit) const {
  std::vector<Obstacle> lone;
  for (const auto& [path, known] : known_) {
    if (!known.is_to_leave || !known.users.empty()) continue;
    lone.push_back({path, "is a companion of --with, and its file has not come", known.since});
  }
  std::ranges::sort(lone, {}, &Obstacle::since);
  lone.resize(std::min(lone.size(), limit));
  return lone;
}

void Sets::note_user(const Change& file, bool needs_them) try {
  for (const auto& companions : {companions_.with(file), companions_.without(file)}) {
    for (const Companions::Companion& companion : companions) {
      Known& known = known_[companion.file.path];
      needs_them ? void(known.users.insert(file.path)) : void(known.users.erase(file.path));
      if (!needs_them) known.waiting.erase(file.path);
      drop_if_unused(companion.file.path);
    }
  }
} catch (const sys::Error&) {
  // A template that leads outside is reported when the file has its turn.
}

void Sets::drop_if_unused(const std::string& companion) {
  const Known& known = known_.at(companion);
  if (known.users.empty() && known.uses.empty() && !known.stamp.known()) known_.erase(companion);
}

std::vector<Companions::Companion> Sets::companions_of(const Change& file) const {
  std::vector<Companions::Companion> companions = companions_.with(file);
  for (Companions::Companion& companion : companions) {
    const auto known = known_.find(companion.file.path);
    if (known == known_.end()) continue;
    companion.file.stamp = known->second.stamp;
    companion.file.is_guess = known->second.is_guess;
    companion.file.time = known->second.since;
    const auto use = known->second.uses.find(file.path);
    if (use != known->second.uses.end()) companion.use = use->second;
  }
  return companions;
}

bool Sets::await(const std::string& path, const std::string& companion, uint64_t since) {
  Known& known = known_[companion];
  known.waiting.insert(path);
  return known.news > since;
}

std::optional<Change> Sets::folder_of(const Change& file) const {
  const size_t end = options_.folders ? file.path.find('/', file.below_at) : std::string::npos;
  if (end == std::string::npos) return std::nullopt;
  const std::string folder = file.path.substr(0, end);
  const bool has_come = file.novelty == Novelty::New ||
                        (file.novelty == Novelty::Renamed && !sys::is_within(file.from, folder));
  const bool is_new = has_come && kAdded.has(file.kind);
  return Change{.type = FileType::Directory,
                .novelty = is_new ? Novelty::New : Novelty::Changed,
                .file_system = file.file_system,
                .may_probe = file.may_probe,
                .is_guess = true,
                .below_at = file.below_at,
                .path = folder,
                .time = file.time,
                .waited = file.waited};
}

void Sets::add_member(const std::string& folder, Entry&& entry) {
  const auto [member, is_new] = members_[folder].try_emplace(entry.change.path);
  if (!is_new && entry.outcome == Receipt::Outcome::Retimed)
    entry.outcome = Receipt::Outcome::Noted;
  const Change& earlier = member->second.change;
  const bool is_unreported = !is_new && kAdded.has(earlier.kind) && earlier.novelty == Novelty::New;
  if (is_unreported && kAdded.has(entry.change.kind)) entry.change.novelty = Novelty::New;
  if (!is_unreported && entry.is_work() && kRemoved.has(entry.change.kind)) {
    removals_[folder] = entry.change.kind;
  }
  if (entry.is_work()) entry.outcome = Receipt::Outcome::Noted;
  entry.turn = ++news_;
  member->second = std::move(entry);
}

std::vector<Entry> Sets::take_members(const std::string& folder, uint64_t until) {
  std::vector<Entry> taken;
  std::erase_if(members_[folder], [&](const auto& member) {
    if (member.second.turn <= until) taken.push_back(member.second);
    return member.second.turn <= until;
  });
  if (members_[folder].empty()) members_.erase(folder);
  return taken;
}

std::optional<Change> Sets::take_removal(const Change& folder) {
  const auto found = removals_.extract(folder.path);
  if (!found) return std::nullopt;
  Change removal = folder;
  removal.kind = found.mapped();
  removal.novelty = Novelty::Removed;
  return removal;
}

}  // namespace dirwatch::deliver
