#include "state/state.h"

#include <utility>

#include "sys/error.h"

namespace dirwatch {
namespace {

using Kind = FileUpdate::Kind;
using Updates = std::vector<std::shared_ptr<const Update>>;

/// Gives an update the effect of itself and then `later`.
void merge(FileUpdate& update, const FileUpdate& later) {
  if (later.kind != Kind::Amend) {
    if (update.kind != Kind::Taken || later.kind != Kind::Erase) update = later;
    return;
  }
  KnownFile& file = update.file;
  if (later.file.status.known())
    file.status.access = file.status.reported = later.file.status.access;
  if (update.kind == Kind::Amend && !update.former_mtime) {
    update.former_mtime = later.former_mtime;
    file.stamp = later.file.stamp;
  } else if (file.stamp.mtime == later.former_mtime) {
    file.stamp.mtime = later.file.stamp.mtime;
  }
}

void merge_into(FileUpdates& files, std::string path, const FileUpdate& update) {
  // Scans and storms tend to bring names in rising order, and the hint then spares the search.
  const size_t size = files.size();
  const auto entry = files.try_emplace(files.end(), std::move(path), update);
  if (files.size() == size) merge(entry->second, update);
}

bool is_done_with(const Receipt& receipt) {
  return receipt.fate == Receipt::Fate::Taken || receipt.fate == Receipt::Fate::Stuck;
}

/// Visits the saved files as the updates would leave them.
void recall_from(Store& store, const Updates& updates, const std::string& path,
                 const std::function<void(const KnownFile&)>& visitor) {
  FileUpdates unsaved;
  for (const auto& [begin, end] : ranges_within(path)) {
    for (const std::shared_ptr<const Update>& update : updates) {
      const auto last = update->files.lower_bound(end);
      for (auto it = update->files.lower_bound(begin); it != last; ++it) {
        merge_into(unsaved, it->first, it->second);
      }
    }
  }
  const auto visit = [&](std::string_view name, FileUpdate update) {
    update.file.path = name;
    if (update.kind == Kind::Store) visitor(update.file);
  };
  auto next = unsaved.begin();
  store.visit(path, [&](const KnownFile& saved) {
    for (; next != unsaved.end() && next->first < saved.path; ++next) {
      visit(next->first, next->second);
    }
    if (next == unsaved.end() || next->first != saved.path) return visitor(saved);
    FileUpdate update{Kind::Store, saved};
    merge(update, next++->second);
    visit(saved.path, update);
  });
  for (; next != unsaved.end(); ++next) visit(next->first, next->second);
}

}  // namespace

Recall State::recaller() {
  if (!store_) return {};
  seal();
  return [store = store_, updates = sealed_](const std::string& path, const auto& visitor) {
    recall_from(*store, updates, path, visitor);
  };
}

void State::note_outcome(const Receipt& receipt) {
  const std::string& path = receipt.change.path;
  if (is_done_with(receipt)) open_.files[path] = {Kind::Taken};
  if (receipt.output && receipt.fate != Receipt::Fate::Taken) {
    open_.outputs[receipt.output->path] = path;
  }
  if (receipt.attempts == 0 || receipt.change.kind == EventKind::Modify) return;
  if (open_.history.size() == kLongestHistory) open_.history.pop_front();
  open_.history.push_back(receipt);
}

/// The next start has to find a file whose move is still to do.
void State::note_failure(const std::string& place, const std::optional<Receipt>& failure) {
  if (failure && failure->fate == Receipt::Fate::Stuck) open_.files[place] = {Kind::Taken};
  open_.failures[place] = failure;
}

void State::note_use(const CompanionUse& use, bool stands) {
  open_.uses[{use.companion, use.file}] = stands ? std::optional(use) : std::nullopt;
}

void State::acknowledge(Receipt&& receipt) {
  Change& change = receipt.change;
  const auto update = [&](const FileUpdate& it) {
    merge_into(open_.files, std::move(change.path), it);
  };
  // An arrival leaves the mode and owner as they were, until the ATTRIB for them is delivered.
  const bool is_current = change.is_notice() || change.status.reported == kUnknownAccess;
  const sys::Access& access = is_current ? change.status.access : change.status.reported;
  const FileStatus status{change.hash ? change.status.ctime : WallTime{}, access, access};
  const bool has_failed = receipt.outcome == Receipt::Outcome::Failed;
  if (change.is_notice()) {
    if (change.kind == EventKind::Attrib && !has_failed) update({Kind::Amend, {.status = status}});
  } else if (receipt.fate == Receipt::Fate::Changed) {
    update({Kind::Store, {.type = change.type}});  // The name is known, and no version is.
  } else if (is_done_with(receipt)) {
    update({Kind::Taken});  // An earlier version may have been acknowledged since.
  } else if (receipt.outcome == Receipt::Outcome::Retimed) {
    update({Kind::Amend, {.stamp = change.stamp}, receipt.former_mtime});
  } else if (!has_failed) {
    update({kRemoved.has(change.kind) ? Kind::Erase : Kind::Store,
            {{}, change.type, change.stamp, change.hash, status}});
  }
}

void State::note_mount(const std::string& mount_point) {
  if (lists_.mounts.insert(mount_point).second) lists_changed_ = true;
}

std::vector<std::string> State::added_paths() const {
  std::vector<std::string> added;
  for (const auto& [path, record] : lists_.paths) {
    if (record.added) added.push_back(path);
  }
  return added;
}

void State::set_added(const std::string& path, bool added) {
  if (std::exchange(lists_.paths[path].added, added) != added) lists_changed_ = true;
  if (!added && !store_) lists_.paths.erase(path);  // Its files are on no record any more.
}

bool State::has_baseline(const std::string& path) const {
  const auto found = lists_.paths.find(path);
  return found != lists_.paths.end() && found->second.has_baseline;
}

void State::note_baseline(const std::string& path) {
  if (!std::exchange(lists_.paths[path].has_baseline, true)) lists_changed_ = true;
}

void State::claim(bool is_for_top) {
  // No PATH has a doubled slash, so this key is none.
  const std::string mark = "/top//";
  if (!lists_.paths.empty() && has_baseline(mark) != is_for_top) {
    throw sys::Error("the state was made {} --top; give this run a state of its own",
                     is_for_top ? "without" : "by");
  }
  if (is_for_top) note_baseline(mark);
}

void State::seal() {
  if (!open_.empty()) sealed_.push_back(std::make_shared<Update>(std::exchange(open_, {})));
}

Commit State::begin_commit() {
  seal();
  Commit commit{.updates = sealed_};
  if (std::exchange(lists_changed_, false)) commit.lists = lists_;
  return commit;
}

void State::end_commit(const Commit& commit, bool was_written) {
  if (!was_written) {
    lists_changed_ = lists_changed_ || commit.lists;
    return;
  }
  sealed_.erase(sealed_.begin(), sealed_.begin() + std::ssize(commit.updates));
  if (commit.lists) saved_.lists = *commit.lists;
  if (commit.mark) saved_.mark = *commit.mark;
}

void State::roll_back() {
  seal();
  for (const std::shared_ptr<const Update>& update : std::exchange(sealed_, {})) {
    open_ = *update;
    std::erase_if(open_.files, [](const auto& it) { return it.second.kind != Kind::Taken; });
    seal();
  }
  for (auto& [path, record] : lists_.paths) {
    const auto saved = saved_.lists.paths.find(path);
    record.has_baseline = saved != saved_.lists.paths.end() && saved->second.has_baseline;
  }
}

}  // namespace dirwatch
