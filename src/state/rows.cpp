#include "state/rows.h"

#include <algorithm>
#include <charconv>

#include "sys/text.h"

namespace dirwatch {
namespace {

template <auto... kValues>
constexpr bool count_from_zero() {
  int number = 0;
  return ((static_cast<int>(kValues) == number++) && ...);
}

// These numbers are stored.
static_assert(count_from_zero<FileType::File, FileType::Symlink, FileType::Directory>());
static_assert(count_from_zero<Receipt::Fate::Stays, Receipt::Fate::Taken, Receipt::Fate::Stuck>());
static_assert(count_from_zero<EventKind::CloseWrite, EventKind::MovedTo, EventKind::Existing,
                              EventKind::Delete, EventKind::MovedFrom, EventKind::Deleted,
                              EventKind::Attrib, EventKind::Modify>());

int64_t stored(auto value) {
  return static_cast<int64_t>(value);
}

std::optional<std::string> hash_text(const std::optional<ContentHash>& hash) {
  if (!hash) return std::nullopt;
  return sys::formatted("{:016x}{:016x}", (*hash)[0], (*hash)[1]);
}

std::optional<ContentHash> hash_in(std::string_view text) {
  constexpr size_t kDigits = 16;
  if (text.size() != 2 * kDigits) return std::nullopt;
  ContentHash hash{};
  for (uint64_t& half : hash) {
    std::from_chars(text.data(), text.data() + kDigits, half, kDigits);
    text.remove_prefix(kDigits);
  }
  return hash;
}

// Three runs of columns recur: a file (path, type, identity, size, mtime), a change (a file, event,
// below_at, is_root) and an outcome (time, error, exit, attempts, took, moved_to, stderr).
constexpr int kFileColumns = 5;
constexpr int kChangeColumns = kFileColumns + 3;

Statement& with_file(Statement& statement, std::string_view path, FileType type,
                     const Stamp& stamp) {
  return statement.with(path, stored(type), stored(stamp.identity), stamp.size, stamp.mtime);
}

KnownFile file_in(const Statement& row) {
  return {row.bytes(0),
          static_cast<FileType>(row.number(1)),
          {static_cast<uint64_t>(row.number(2)), row.number(3), row.time(4)}};
}

Statement& with_change(Statement& statement, const Change& change) {
  return with_file(statement, change.path, change.type, change.stamp)
      .and_with(stored(change.kind), stored(change.below_at), stored(change.is_root));
}

Change change_in(const Statement& row) {
  const KnownFile file = file_in(row);
  return {.kind = static_cast<EventKind>(row.number(kFileColumns)),
          .type = file.type,
          .is_root = row.number(kFileColumns + 2) != 0,
          .below_at = static_cast<uint32_t>(row.number(kFileColumns + 1)),
          .path = std::string(file.path),
          .stamp = file.stamp};
}

Statement& and_with_outcome(Statement& statement, const Receipt& receipt) {
  return statement.and_with(receipt.time, receipt.error, receipt.exit_status,
                            stored(receipt.attempts), receipt.took.count(), receipt.moved_to,
                            receipt.stderr_tail);
}

Receipt outcome_in(const Statement& row, int at, Receipt receipt) {
  receipt.time = row.time(at);
  receipt.error = row.bytes(at + 1);
  if (!row.is_null(at + 2)) receipt.exit_status = static_cast<int>(row.number(at + 2));
  receipt.attempts = static_cast<uint64_t>(row.number(at + 3));
  receipt.took = Duration(row.number(at + 4));
  receipt.moved_to = row.bytes(at + 5);
  receipt.stderr_tail = row.bytes(at + 6);
  return receipt;
}

Statement& and_with_access(Statement& statement, const sys::Access& access) {
  if (access == kUnknownAccess) return statement.and_with(std::nullopt, std::nullopt, std::nullopt);
  return statement.and_with(stored(access.permissions), stored(access.owner), stored(access.group));
}

/// A hash from format 2 has no ctime. It gets one that no file has, so that the file is read again.
FileStatus status_in(const Statement& row, int at, bool has_hash) {
  const auto id = [&](int column) { return static_cast<uint32_t>(row.number(at + column)); };
  const sys::Access access =
      row.is_null(at + 1) ? kUnknownAccess : sys::Access{id(1), id(2), id(3)};
  return {has_hash && row.is_null(at) ? WallTime::min() : row.time(at), access, access};
}

void write_files(Database& database, const FileUpdates& files) {
  if (files.empty()) return;
  Statement store(database,
                  "REPLACE INTO files VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?)");
  Statement retime(database, "UPDATE files SET mtime = ? WHERE path = ? AND mtime = ?");
  Statement chmod(database, "UPDATE files SET mode = ?, uid = ?, gid = ? WHERE path = ?");
  Statement erase(database, "DELETE FROM files WHERE path = ?");
  for (const auto& [path, file] : files) {
    const FileStatus& status = file.status;
    if (file.kind == FileUpdate::Kind::Store) {
      const std::optional<std::string> hash = hash_text(file.hash);
      with_file(store, path, file.type, file.stamp)
          .and_with(hash, hash ? std::optional(status.ctime) : std::nullopt);
      and_with_access(store, status.reported).step();
    } else if (file.kind == FileUpdate::Kind::Amend) {
      if (file.former_mtime) retime.with(file.stamp.mtime, path, file.former_mtime).step();
      if (status.reported != kUnknownAccess) {
        and_with_access(chmod.with(), status.reported).and_with(path).step();
      }
    } else {
      erase.with(path).step();
    }
  }
}

void write_failures(Database& database, const Update& update) {
  if (update.failures.empty()) return;
  Statement store(
      database, "REPLACE INTO failures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  Statement erase(database, "DELETE FROM failures WHERE place = ?");
  for (const auto& [place, failure] : update.failures) {
    if (failure) {
      with_change(store, failure->change).and_with(stored(failure->fate));
      and_with_outcome(store, *failure).and_with(place).step();
    } else {
      erase.with(place).step();
    }
  }
}

void write_uses(Database& database, const Update& update) {
  if (update.uses.empty()) return;
  Statement store(database, "REPLACE INTO companions VALUES (?, ?, ?, ?)");
  Statement erase(database, "DELETE FROM companions WHERE path = ? AND file = ?");
  for (const auto& [key, use] : update.uses) {
    const auto& [path, file] = key;
    (use ? store.with(path, file, stored(use->version), stored(use->file_version))
         : erase.with(path, file))
        .step();
  }
}

void write_history(Database& database, const std::deque<Receipt>& history) {
  if (history.empty()) return;
  Statement add(database, "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const Receipt& entry : history) {
    add.with(entry.change.path, stored(entry.outcome == Receipt::Outcome::Failed));
    and_with_outcome(add, entry).step();
  }
  Statement(database, "DELETE FROM history WHERE id <= last_insert_rowid() - ?")
      .with(stored(kLongestHistory))
      .step();
}

void write_update(Database& database, const Update& update) {
  write_files(database, update.files);
  if (!update.outputs.empty()) {
    Statement store(database, "REPLACE INTO outputs VALUES (?, ?)");
    for (const auto& [path, source] : update.outputs) store.with(path, source).step();
  }
  write_failures(database, update);
  write_uses(database, update);
  for (const std::string& kept_at : update.checked_guesses) {
    Statement(database, "DELETE FROM guesses WHERE kept_at = ?").with(kept_at).step();
  }
  write_history(database, update.history);
}

void write_lists(Database& database, const Lists& lists) {
  database.execute("DELETE FROM paths; DELETE FROM mounts");
  Statement add_path(database, "INSERT INTO paths VALUES (?, ?, ?)");
  for (const auto& [path, record] : lists.paths) {
    add_path.with(path, stored(record.added), stored(record.has_baseline)).step();
  }
  Statement add_mount(database, "INSERT INTO mounts VALUES (?)");
  for (const std::string& mount_point : lists.mounts) add_mount.with(mount_point).step();
}

void write_mark(Database& database, const DeliveryMark& mark) {
  Statement(database, "UPDATE counters SET last_batch = ?").with(stored(mark.last_batch)).step();
  database.execute("DELETE FROM segments");
  Statement add(database, "INSERT INTO segments VALUES (?, ?, ?)");
  for (const Segment& segment : mark.segments) {
    add.with(segment.partial_path, segment.final_path, stored(segment.length)).step();
  }
}

uint64_t last_batch_in(Database& database) {
  return static_cast<uint64_t>(database.number("SELECT last_batch FROM counters"));
}

}  // namespace

void FileUpdate::merge(const FileUpdate& later) {
  if (kind == Kind::Taken && later.kind == Kind::Erase) return;
  if (later.kind != Kind::Amend) {
    *this = later;
    return;
  }
  if (later.status.reported != kUnknownAccess) status.reported = later.status.reported;
  if (kind == Kind::Amend && !former_mtime) {
    former_mtime = later.former_mtime;
    stamp = later.stamp;
  } else if (stamp.mtime == later.former_mtime) {
    stamp.mtime = later.stamp.mtime;
  }
}

void write_rows(Database& database, const Commit& commit) {
  for (const std::shared_ptr<const Update>& update : commit.updates) {
    write_update(database, *update);
  }
  if (commit.lists) write_lists(database, *commit.lists);
  if (commit.mark) write_mark(database, *commit.mark);
  if (commit.last_delivered) {
    Statement(database, "UPDATE counters SET last_delivered = ?")
        .with(commit.last_delivered)
        .step();
  }
}

std::array<std::pair<std::string, std::string>, 2> ranges_within(const std::string& path) {
  const std::string stem = path == "/" ? "" : path;
  return {{{path, path + '\0'}, {stem + '/', stem + static_cast<char>('/' + 1)}}};
}

void read_files(Database& database, const std::string& path,
                const std::function<void(const KnownFile&)>& visitor) {
  Statement row(database, "SELECT * FROM files WHERE path >= ? AND path < ? ORDER BY path");
  for (const auto& [begin, end] : ranges_within(path)) {
    for (row.with(begin, end); row.step();) {
      KnownFile file = file_in(row);
      file.hash = hash_in(row.bytes(kFileColumns));
      file.status = status_in(row, kFileColumns + 1, file.hash.has_value());
      visitor(file);
    }
  }
}

Summary read_summary(Database& database) {
  Summary summary{.mark = {last_batch_in(database)}};
  for (Statement row(database, "SELECT path, added, has_baseline FROM paths"); row.step();) {
    summary.lists.paths[row.string(0)] = {row.number(1) != 0, row.number(2) != 0};
  }
  for (Statement row(database, "SELECT path FROM mounts"); row.step();) {
    summary.lists.mounts.emplace(row.bytes(0));
  }
  for (Statement row(database, "SELECT partial, final, length FROM segments"); row.step();) {
    summary.mark.segments.push_back(
        {row.string(0), row.string(1), static_cast<uint64_t>(row.number(2))});
  }
  for (Statement row(database, "SELECT last_delivered FROM counters"); row.step();) {
    if (!row.is_null(0)) summary.last_delivered = row.time(0);
  }
  return summary;
}

Ledger read_ledger(Database& database) {
  Ledger ledger{.last_batch = last_batch_in(database)};
  for (Statement row(database, "SELECT path, source FROM outputs"); row.step();) {
    ledger.outputs.push_back({row.string(0), row.string(1)});
  }
  ledger.failures = read_failures(database);
  for (Statement row(database, "SELECT * FROM companions"); row.step();) {
    ledger.uses.push_back({row.string(0), row.string(1), static_cast<uint64_t>(row.number(2)),
                           static_cast<uint64_t>(row.number(3))});
  }
  for (Statement row(database, "SELECT * FROM guesses"); row.step();) {
    ledger.guesses.push_back({change_in(row), row.string(kChangeColumns)});
  }
  return ledger;
}

/// dirwatch 1.2 could store the failure of a MODIFY. No later success would take that off the list,
/// so it is left out.
std::vector<Receipt> read_failures(Database& database) {
  std::vector<Receipt> entries;
  Statement row(database, "SELECT * FROM failures WHERE event != ?");
  for (row.with(stored(EventKind::Modify)); row.step();) {
    entries.push_back(outcome_in(row, kChangeColumns + 1,
                                 {.change = change_in(row),
                                  .outcome = Receipt::Outcome::Failed,
                                  .fate = static_cast<Receipt::Fate>(row.number(kChangeColumns))}));
  }
  std::ranges::stable_sort(entries, {}, &Receipt::time);
  return entries;
}

std::vector<Receipt> read_history(Database& database) {
  std::vector<Receipt> entries;
  for (Statement row(database, "SELECT * FROM history ORDER BY id"); row.step();) {
    const auto outcome = row.number(2) != 0 ? Receipt::Outcome::Failed : Receipt::Outcome::Done;
    entries.push_back(outcome_in(row, 3, {.change = {.path = row.string(1)}, .outcome = outcome}));
  }
  return entries;
}

}  // namespace dirwatch
