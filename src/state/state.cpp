#include "state/state.h"

#include "sys/error.h"

namespace dirwatch {
namespace {

static_assert(static_cast<int>(FileType::File) == 0 && static_cast<int>(FileType::Symlink) == 1 &&
                  static_cast<int>(FileType::Directory) == 2,
              "these numbers are stored");

int64_t stored(WallTime time) {
  return time.time_since_epoch().count();
}

}  // namespace

State::State(const std::string& path)
    : lock_(lock_state_file(path)),
      database_(open_state_file(path)),
      store_(database_, "REPLACE INTO files VALUES (?, ?, ?, ?, ?)"),
      restamp_(database_, "UPDATE files SET mtime = ? WHERE path = ? AND mtime = ?"),
      erase_(database_, "DELETE FROM files WHERE path = ?") {
  read_lists();
}

void State::read_lists() {
  for (Statement row(database_, "SELECT path, added, has_baseline FROM paths"); row.step();) {
    paths_[std::string(row.bytes(0))] = {row.number(1) != 0, row.number(2) != 0};
  }
  for (Statement row(database_, "SELECT path FROM mounts"); row.step();) {
    mounts_.emplace(row.bytes(0));
  }
  for (Statement row(database_, "SELECT partial, final, length FROM segments"); row.step();) {
    mark_.segments.push_back({std::string(row.bytes(0)), std::string(row.bytes(1)),
                              static_cast<uint64_t>(row.number(2))});
  }
  mark_.last_batch = static_cast<uint64_t>(database_.number("SELECT last_batch FROM counters"));
}

void State::recall(const std::string& path, const RecallVisitor& visit) {
  Statement row(database_,
                "SELECT path, type, identity, size, mtime FROM files"
                " WHERE path >= ? AND path < ? ORDER BY path");
  const auto visit_range = [&](const std::string& begin, const std::string& end) {
    for (row.with(begin, end); row.step();) {
      visit(
          row.bytes(0), static_cast<FileType>(row.number(1)),
          {static_cast<uint64_t>(row.number(2)), row.number(3), WallTime(Duration(row.number(4)))});
    }
  };
  const std::string stem = path == "/" ? "" : path;
  visit_range(path, path + '\0');
  visit_range(stem + '/', stem + static_cast<char>('/' + 1));
}

void State::record(const Receipt& receipt) {
  if (receipt.outcome == Receipt::Outcome::Failed && receipt.source == Receipt::Source::Stays)
    return;
  files_changed_ = true;
  if (failure_) return;
  try {
    begin();
    write_file(receipt);
  } catch (const sys::Error& error) {
    failure_ = error.what();
  }
}

void State::write_file(const Receipt& receipt) {
  const Change& event = receipt.change;
  const Stamp& stamp = event.stamp;
  if (kRemoved.has(event.kind) || receipt.source != Receipt::Source::Stays) {
    erase_.with(event.path).step();
  } else if (receipt.outcome == Receipt::Outcome::Retimed) {
    // Not if the version that got the new mtime is still owed.
    restamp_.with(stored(stamp.mtime), event.path, stored(receipt.former_mtime)).step();
  } else {
    store_
        .with(event.path, static_cast<int64_t>(event.type), static_cast<int64_t>(stamp.identity),
              stamp.size, stored(stamp.mtime))
        .step();
  }
}

void State::note_mount(const std::string& mount_point) {
  if (mounts_.insert(mount_point).second) lists_changed_ = true;
}

std::vector<std::string> State::added_paths() const {
  std::vector<std::string> added;
  for (const auto& [path, record] : paths_) {
    if (record.added) added.push_back(path);
  }
  return added;
}

void State::set_added(const std::string& path, bool added) {
  if (std::exchange(paths_[path].added, added) != added) lists_changed_ = true;
}

bool State::has_baseline(const std::string& path) const {
  const auto found = paths_.find(path);
  return found != paths_.end() && found->second.has_baseline;
}

void State::note_baseline(const std::string& path) {
  if (std::exchange(paths_[path].has_baseline, true)) return;
  new_baselines_.push_back(path);
  lists_changed_ = true;
}

void State::commit(const DeliveryMark& mark) {
  if (failure_) throw sys::Error("{}", *failure_);
  if (!changed() && mark == mark_) return;
  try {
    begin();
    if (lists_changed_) write_lists();
    if (mark != mark_) write_mark(mark);
    database_.execute("COMMIT");
  } catch (const sys::Error& error) {
    // SQLite may have rolled back, and what is left must not be committed as if it were all.
    failure_ = error.what();
    throw;
  }
  mark_ = mark;
  new_baselines_.clear();
  files_changed_ = lists_changed_ = false;
}

void State::write_lists() {
  database_.execute("DELETE FROM paths; DELETE FROM mounts");
  Statement add_path(database_, "INSERT INTO paths VALUES (?, ?, ?)");
  for (const auto& [path, record] : paths_) {
    add_path.with(path, record.added ? 1 : 0, record.has_baseline ? 1 : 0).step();
  }
  Statement add_mount(database_, "INSERT INTO mounts VALUES (?)");
  for (const std::string& mount_point : mounts_) add_mount.with(mount_point).step();
}

void State::write_mark(const DeliveryMark& mark) {
  Statement(database_, "UPDATE counters SET last_batch = ?")
      .with(static_cast<int64_t>(mark.last_batch))
      .step();
  database_.execute("DELETE FROM segments");
  Statement add(database_, "INSERT INTO segments VALUES (?, ?, ?)");
  for (const Segment& segment : mark.segments) {
    add.with(segment.partial_path, segment.final_path, static_cast<int64_t>(segment.length)).step();
  }
}

void State::roll_back() {
  if (database_.in_transaction()) database_.execute("ROLLBACK");
  for (const std::string& path : std::exchange(new_baselines_, {})) {
    paths_[path].has_baseline = false;
  }
  files_changed_ = false;
  failure_.reset();
}

void State::begin() {
  if (!database_.in_transaction()) database_.execute("BEGIN IMMEDIATE");
}

}  // namespace dirwatch
