#include "state/rows.h"

#include <charconv>

#include "state/store.h"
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
static_assert(count_from_zero<Receipt::Outcome::Done, Receipt::Outcome::Failed>());
static_assert(count_from_zero<Receipt::Fate::Stays, Receipt::Fate::Taken, Receipt::Fate::Stuck>());
static_assert(count_from_zero<EventKind::CloseWrite, EventKind::MovedTo, EventKind::Existing,
                              EventKind::Delete, EventKind::MovedFrom, EventKind::Deleted,
                              EventKind::Attrib, EventKind::Modify>());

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

// The fields of each value in the order of its columns, for writing and for reading.
constexpr auto kFile = [](auto& it) {
  return std::tie(it.path, it.type, it.stamp.identity, it.stamp.size, it.stamp.mtime);
};
constexpr auto kChange = [](auto& it) {
  return std::tuple_cat(kFile(it), std::tie(it.kind, it.below_at, it.is_root));
};
constexpr auto kResult = [](auto& it) {
  return std::tie(it.time, it.error, it.exit_status, it.attempts, it.took, it.moved_to,
                  it.stderr_tail);
};
constexpr auto kFailure = [](auto& it) {
  return std::tuple_cat(kChange(it.change), std::tie(it.fate), kResult(it));
};
constexpr auto kHistory = [](auto& it) {
  return std::tuple_cat(std::tie(it.change.path, it.outcome), kResult(it));
};
constexpr auto kUse = [](auto& it) {
  return std::tie(it.companion, it.file, it.version, it.file_version);
};
constexpr auto kGuess = [](auto& it) {
  return std::tuple_cat(kChange(it.change), std::tie(it.kept_at));
};
constexpr auto kOutput = [](auto& it) { return std::tie(it.path, it.source); };
constexpr auto kSegment = [](auto& it) {
  return std::tie(it.partial_path, it.final_path, it.length);
};

/// Each row that a query gives, as `blank` with those columns filled in.
template <typename Row>
std::vector<Row> rows_of(Database& database, const char* sql, auto columns, const Row& blank = {}) {
  std::vector<Row> rows;
  for (Statement row(database, sql); row.step();) row.read(columns(rows.emplace_back(blank)));
  return rows;
}

/// The columns of a file's mode and owner.
auto ids_of(const KnownFile& file) {
  const sys::Access& access = file.status.reported;
  const auto id = [&](uint32_t it) {
    return access != kUnknownAccess ? std::optional(it) : std::nullopt;
  };
  return std::tuple(id(access.permissions), id(access.owner), id(access.group));
}

auto row_of(std::string_view path, const KnownFile& file) {
  std::optional<std::string> hash;
  if (file.hash) hash = sys::formatted("{:016x}{:016x}", (*file.hash)[0], (*file.hash)[1]);
  return std::tuple(path, file.type, file.stamp.identity, file.stamp.size, file.stamp.mtime, hash,
                    hash ? std::optional(file.status.ctime) : std::nullopt, ids_of(file));
}

std::string statement_to_store(size_t files) {
  return (files == 1 ? "REPLACE INTO files VALUES " : statement_to_store(files - 1) + ", ") +
         "(?, ?, ?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?)";
}

/// Starting and ending a statement costs more than one row does, so rows go in many at a time.
void write_files(Database& database, const FileUpdates& updates) {
  constexpr size_t kAtOnce = 64;
  static const std::string one = statement_to_store(1);
  static const std::string many = statement_to_store(kAtOnce);
  std::vector<decltype(row_of({}, {}))> rows;
  for (const auto& [path, update] : updates) {
    const KnownFile& file = update.file;
    if (update.kind == FileUpdate::Kind::Store) {
      rows.push_back(row_of(path, file));
      if (rows.size() == kAtOnce) database.run(many.c_str(), std::exchange(rows, {}));
    } else if (update.kind == FileUpdate::Kind::Amend) {
      database.run("UPDATE files SET mtime = ? WHERE path = ? AND mtime = ?", file.stamp.mtime,
                   path, update.former_mtime);
      if (file.status.reported == kUnknownAccess) continue;
      database.run("UPDATE files SET mode = ?, uid = ?, gid = ? WHERE path = ?", ids_of(file),
                   path);
    } else {
      database.run("DELETE FROM files WHERE path = ?", path);
    }
  }
  for (const auto& it : rows) database.run(one.c_str(), it);
}

void write_update(Database& database, const Update& update) {
  write_files(database, update.files);
  for (const auto& [path, source] : update.outputs) {
    database.run("REPLACE INTO outputs VALUES (?, ?)", path, source);
  }
  for (const auto& [place, failure] : update.failures) {
    database.run("DELETE FROM failures WHERE place = ?", place);
    if (!failure) continue;
    database.run("INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 kFailure(*failure), place);
  }
  for (const auto& [key, use] : update.uses) {
    database.run("DELETE FROM companions WHERE path = ? AND file = ?", key.first, key.second);
    if (use) database.run("INSERT INTO companions VALUES (?, ?, ?, ?)", kUse(*use));
  }
  for (const std::string& kept_at : update.checked_guesses) {
    database.run("DELETE FROM guesses WHERE kept_at = ?", kept_at);
  }
  for (const Receipt& entry : update.history) {
    database.run("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", kHistory(entry));
  }
  if (update.history.empty()) return;
  database.run("DELETE FROM history WHERE id <= last_insert_rowid() - ?", kLongestHistory);
}

}  // namespace

std::array<std::pair<std::string, std::string>, 2> ranges_within(const std::string& path) {
  const std::string stem = path == "/" ? "" : path;
  return {{{path, path + '\0'}, {stem + '/', stem + static_cast<char>('/' + 1)}}};
}

void Store::write_rows(Database& database, const Commit& commit) {
  for (const auto& update : commit.updates) write_update(database, *update);
  if (commit.lists) {
    database.execute("DELETE FROM paths; DELETE FROM mounts");
    for (const auto& [path, it] : commit.lists->paths) {
      database.run("INSERT INTO paths VALUES (?, ?, ?)", path, it.added, it.has_baseline);
    }
    for (const auto& it : commit.lists->mounts) database.run("INSERT INTO mounts VALUES (?)", it);
  }
  if (!commit.mark) return;
  const auto& [last_batch, segments, last_delivered] = *commit.mark;
  database.run("UPDATE counters SET last_batch = ?, last_delivered = ?", last_batch,
               last_delivered);
  database.run("DELETE FROM segments WHERE 1");  // With no WHERE, even an empty table is written.
  for (const Segment& it : segments)
    database.run("INSERT INTO segments VALUES (?, ?, ?)", kSegment(it));
}

void Store::visit(const std::string& path, const std::function<void(const KnownFile&)>& visitor) {
  constexpr const char* kQuery = "SELECT * FROM files WHERE path >= ? AND path < ? ORDER BY path";
  const std::lock_guard lock(mutex_);
  for (const auto& [begin, end] : ranges_within(path)) {
    for (Statement row(database(), kQuery, begin, end); row.step();) {
      KnownFile file;
      std::optional<std::string_view> hash;
      std::optional<WallTime> ctime;
      std::optional<uint32_t> mode;
      row.read(kFile(file), hash, ctime, mode);
      // A hash from format 2 has no ctime. It gets one that no file has, so the file is read again.
      if (hash) file.hash = hash_in(*hash);
      if (file.hash) file.status.ctime = ctime.value_or(WallTime::min());
      sys::Access& access = file.status.access;
      access.permissions = mode.value_or(kUnknownAccess.permissions);
      if (mode) row.read(access.owner, access.group);
      file.status.reported = access;
      visitor(file);
    }
  }
}

Summary Store::summary() {
  const std::lock_guard lock(mutex_);
  Summary summary;
  std::string path;
  for (Statement row(database(), "SELECT path, added, has_baseline FROM paths"); row.step();) {
    row.read(path);
    row.read(summary.lists.paths[path].added, summary.lists.paths[path].has_baseline);
  }
  for (Statement row(database(), "SELECT path FROM mounts"); row.step();) {
    row.read(path);
    summary.lists.mounts.insert(path);
  }
  summary.mark.segments =
      rows_of<Segment>(database(), "SELECT partial, final, length FROM segments", kSegment);
  if (Statement row(database(), "SELECT last_batch, last_delivered FROM counters"); row.step()) {
    row.read(summary.mark.last_batch, summary.mark.last_delivered);
  }
  return summary;
}

Ledger Store::ledger() {
  std::vector<Receipt> failed = failures();
  const std::lock_guard lock(mutex_);
  return {
      .last_batch = database().value<uint64_t>("SELECT last_batch FROM counters"),
      .outputs = rows_of<Ledger::Output>(database(), "SELECT path, source FROM outputs", kOutput),
      .failures = std::move(failed),
      .uses = rows_of<CompanionUse>(database(), "SELECT * FROM companions", kUse),
      .guesses = rows_of<Guess>(database(), "SELECT * FROM guesses", kGuess)};
}

/// dirwatch 1.2 could store the failure of a MODIFY, which is event 7. No later success would take
/// that off the list, so it is left out.
std::vector<Receipt> Store::failures() {
  const std::lock_guard lock(mutex_);
  return rows_of(database(), "SELECT * FROM failures WHERE event != 7 ORDER BY time, rowid",
                 kFailure, Receipt{.change = {}, .outcome = Receipt::Outcome::Failed});
}

std::vector<Receipt> Store::history() {
  constexpr const char* kQuery =
      "SELECT path, failed != 0, time, error, exit, attempts, took, moved_to, stderr "
      "FROM history ORDER BY id";
  const std::lock_guard lock(mutex_);
  return rows_of<Receipt>(database(), kQuery, kHistory);
}

}  // namespace dirwatch
