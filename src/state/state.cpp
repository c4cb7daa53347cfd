#include "state/state.h"

#include <utility>

#include "sys/ensure.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

using Updates = std::vector<std::shared_ptr<const Update>>;

void merge_into(FileUpdates& files, const std::string& path, const FileUpdate& update) {
  const auto [entry, is_new] = files.try_emplace(path, update);
  if (!is_new) entry->second.merge(update);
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
  const auto visit = [&](std::string_view name, const FileUpdate& file) {
    if (file.kind != FileUpdate::Kind::Store) return;
    const sys::Access& access = file.status.reported;
    visitor({name,
             file.type,
             file.stamp,
             file.hash,
             {file.hash ? file.status.ctime : WallTime{}, access, access}});
  };
  auto next = unsaved.begin();
  store.visit(path, [&](const KnownFile& saved) {
    for (; next != unsaved.end() && next->first < saved.path; ++next) {
      visit(next->first, next->second);
    }
    FileUpdate file{FileUpdate::Kind::Store, saved.type, saved.stamp, {}, saved.hash, saved.status};
    if (next != unsaved.end() && next->first == saved.path) file.merge(next++->second);
    visit(saved.path, file);
  });
  for (; next != unsaved.end(); ++next) visit(next->first, next->second);
}

}  // namespace

State::State(std::shared_ptr<Store> store)
    : store_(std::move(store)), saved_(store_->summary()), lists_(saved_.lists) {}

Recall State::recaller() {
  seal();
  return [store = store_, updates = sealed_](const std::string& path, const auto& visitor) {
    recall_from(*store, updates, path, visitor);
  };
}

void State::note_outcome(const Receipt& receipt) {
  const std::string& path = receipt.change.path;
  if (is_done_with(receipt)) update_file(path, {FileUpdate::Kind::Taken});
  if (receipt.output && receipt.fate != Receipt::Fate::Taken) {
    open_.outputs[receipt.output->path] = path;
  }
  if (receipt.attempts == 0 || receipt.change.kind == EventKind::Modify) return;
  if (open_.history.size() == kLongestHistory) open_.history.pop_front();
  open_.history.push_back(receipt);
}

/// The next start has to find a file whose move is still to do.
void State::note_failure(const std::string& place, const std::optional<Receipt>& failure) {
  if (failure && failure->fate == Receipt::Fate::Stuck)
    update_file(place, {FileUpdate::Kind::Taken});
  open_.failures[place] = failure;
}

void State::note_use(const CompanionUse& use, bool stands) {
  open_.uses[{use.companion, use.file}] = stands ? std::optional(use) : std::nullopt;
}

void State::acknowledge(const Receipt& receipt) {
  using Kind = FileUpdate::Kind;
  const Change& change = receipt.change;
  // An arrival leaves the mode and owner as they were, until the ATTRIB for them is delivered.
  FileStatus status = change.status;
  if (change.is_notice() || status.reported == kUnknownAccess) status.reported = status.access;
  if (change.is_notice()) {
    if (change.kind == EventKind::Attrib && receipt.outcome != Receipt::Outcome::Failed) {
      update_file(change.path, {.kind = Kind::Amend, .status = status});
    }
  } else if (receipt.fate == Receipt::Fate::Changed) {
    // The name is known, and no version is.
    update_file(change.path, {Kind::Store, change.type});
  } else if (is_done_with(receipt)) {
    update_file(change.path,
                {Kind::Taken});  // An earlier version may have been acknowledged since.
  } else if (receipt.outcome == Receipt::Outcome::Retimed) {
    update_file(change.path, {Kind::Amend, change.type, change.stamp, receipt.former_mtime});
  } else if (receipt.outcome != Receipt::Outcome::Failed) {
    update_file(change.path, {kRemoved.has(change.kind) ? Kind::Erase : Kind::Store,
                              change.type,
                              change.stamp,
                              {},
                              change.hash,
                              status});
  }
}

void State::update_file(const std::string& path, const FileUpdate& update) {
  merge_into(open_.files, path, update);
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
  sys::ensure(!std::exchange(is_committing_, true), "one commit is under way at a time");
  seal();
  Commit commit{.updates = sealed_};
  if (std::exchange(lists_changed_, false)) commit.lists = lists_;
  return commit;
}

void State::end_commit(const Commit& commit, bool was_written) {
  is_committing_ = false;
  if (!was_written) {
    lists_changed_ = lists_changed_ || commit.lists;
    return;
  }
  sealed_.erase(sealed_.begin(), sealed_.begin() + std::ssize(commit.updates));
  if (commit.lists) saved_.lists = *commit.lists;
  if (commit.mark) saved_.mark = *commit.mark;
}

void State::roll_back() {
  sys::ensure(!is_committing_, "nothing is rolled back that a job may be writing");
  seal();
  for (const std::shared_ptr<const Update>& update : std::exchange(sealed_, {})) {
    open_ = {{},           update->outputs,         update->failures,
             update->uses, update->checked_guesses, update->history};
    for (const auto& [path, file] : update->files) {
      if (file.kind == FileUpdate::Kind::Taken) update_file(path, file);
    }
    seal();
  }
  for (auto& [path, record] : lists_.paths) {
    const auto saved = saved_.lists.paths.find(path);
    record.has_baseline = saved != saved_.lists.paths.end() && saved->second.has_baseline;
  }
}

}  // namespace dirwatch
