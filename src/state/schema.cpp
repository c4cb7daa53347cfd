#include "state/schema.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "sys/error.h"
#include "sys/file.h"
#include "sys/holder.h"
#include "sys/path.h"

namespace dirwatch {
namespace {

constexpr int64_t kApplicationId = 0x44575354;  // "DWST"

/// Each step makes the next format of the one before, and a new state goes through them all.
/// dirwatch-state(5) describes the result. A step that has been released never changes.
constexpr std::array<const char*, kStateFormat> kSteps{R"(
CREATE TABLE files (path BLOB PRIMARY KEY, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                    size INTEGER NOT NULL, mtime INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE paths (path BLOB NOT NULL, added INTEGER NOT NULL, has_baseline INTEGER NOT NULL);
CREATE TABLE mounts (path BLOB NOT NULL);
CREATE TABLE segments (partial BLOB NOT NULL, final BLOB NOT NULL, length INTEGER NOT NULL);
CREATE TABLE counters (last_batch INTEGER NOT NULL);
INSERT INTO counters VALUES (0);
)",
                                                       R"(
ALTER TABLE files ADD COLUMN hash TEXT;
ALTER TABLE counters ADD COLUMN last_delivered INTEGER;
CREATE TABLE outputs (path BLOB PRIMARY KEY, source BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE failures (path BLOB PRIMARY KEY, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                       size INTEGER NOT NULL, mtime INTEGER NOT NULL, event INTEGER NOT NULL,
                       below_at INTEGER NOT NULL, is_root INTEGER NOT NULL, source INTEGER NOT NULL,
                       time INTEGER NOT NULL, error BLOB NOT NULL, exit INTEGER,
                       attempts INTEGER NOT NULL, took INTEGER NOT NULL,
                       moved_to BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE guesses (path BLOB NOT NULL, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                      size INTEGER NOT NULL, mtime INTEGER NOT NULL, event INTEGER NOT NULL,
                      below_at INTEGER NOT NULL, is_root INTEGER NOT NULL, kept_at BLOB PRIMARY KEY,
                      since INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE history (id INTEGER PRIMARY KEY, path BLOB NOT NULL, failed INTEGER NOT NULL,
                      time INTEGER NOT NULL, error BLOB NOT NULL, exit INTEGER,
                      attempts INTEGER NOT NULL, took INTEGER NOT NULL, moved_to BLOB NOT NULL);
)",
                                                       R"(
ALTER TABLE failures RENAME TO failures_by_path;
CREATE TABLE failures (path BLOB NOT NULL, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                       size INTEGER NOT NULL, mtime INTEGER NOT NULL, event INTEGER NOT NULL,
                       below_at INTEGER NOT NULL, is_root INTEGER NOT NULL, source INTEGER NOT NULL,
                       time INTEGER NOT NULL, error BLOB NOT NULL, exit INTEGER,
                       attempts INTEGER NOT NULL, took INTEGER NOT NULL, moved_to BLOB NOT NULL,
                       stderr BLOB NOT NULL, place BLOB NOT NULL PRIMARY KEY);
REPLACE INTO failures SELECT *, X'', iif(length(moved_to) > 0, moved_to, path)
                      FROM failures_by_path ORDER BY time;
DROP TABLE failures_by_path;
ALTER TABLE history ADD COLUMN stderr BLOB;
ALTER TABLE files ADD COLUMN ctime INTEGER;
ALTER TABLE files ADD COLUMN mode INTEGER;
ALTER TABLE files ADD COLUMN uid INTEGER;
ALTER TABLE files ADD COLUMN gid INTEGER;
CREATE TABLE companions (path BLOB NOT NULL, file BLOB NOT NULL, version INTEGER NOT NULL,
                         file_version INTEGER NOT NULL, PRIMARY KEY (path, file)) WITHOUT ROWID;
)"};

/// For what each step adds: whether there is a row that no dirwatch would have written. A table
/// that is missing makes the query fail. 2F is a slash and 30 the next byte; text sorts before
/// every blob. The index answers each test of a file's path, so only the types need a full scan.
constexpr std::array<const char*, kStateFormat> kHasNonsense{R"(
SELECT (SELECT min(path) FROM files) < X'2F' OR (SELECT max(path) FROM files) >= X'30'
    OR EXISTS (SELECT 1 FROM files WHERE type NOT BETWEEN 0 AND 2)
    OR EXISTS (SELECT 1 FROM paths WHERE path < X'2F' OR path >= X'30')
    OR EXISTS (SELECT 1 FROM mounts, segments WHERE 0)
    OR (SELECT count(*) FROM counters) != 1
)",
                                                             R"(
SELECT EXISTS (SELECT 1 FROM (SELECT path, type, event, below_at, source FROM failures
                              UNION ALL SELECT path, type, event, below_at, 0 FROM guesses)
               WHERE path < X'2F' OR path >= X'30' OR type NOT IN (0, 1, 2) OR source NOT IN (0, 1, 2)
                  OR event NOT BETWEEN 0 AND 7 OR below_at NOT BETWEEN 0 AND length(path))
    OR EXISTS (SELECT 1 FROM guesses WHERE kept_at < X'2F' OR kept_at >= X'30')
    OR EXISTS (SELECT hash, last_delivered FROM files, counters, outputs, history WHERE 0)
)",
                                                             R"(
SELECT EXISTS (SELECT 1 FROM failures WHERE place < X'2F' OR place >= X'30')
    OR EXISTS (SELECT 1 FROM companions WHERE path < X'2F' OR path >= X'30')
    OR EXISTS (SELECT ctime, mode, uid, gid FROM files WHERE 0)
)"};

/// A state lists names that others may have no right to see. Its journal and its copy get its mode.
constexpr mode_t kPrivate = 0600;

/// Locks on SMB keep reads out too, so this is past the end of the largest database.
constexpr off_t kLockStart = off_t{1} << 50U;

/// Takes the lock, or returns the pid of its holder.
///
/// A process's own lock (F_SETLK) would not do, since SQLite drops all of those on the file after
/// each transaction. The kernel names no holder for the other kind, so its length is the pid.
std::optional<pid_t> try_lock(int fd, const std::string& path) {
  const auto control = [&](int command, off_t start, off_t length) {
    flock lock{
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
    if (::fcntl(fd, command, &lock) == 0) return std::optional(lock);
    if (errno != EAGAIN && errno != EACCES) sys::throw_errno("cannot lock the state file {}", path);
    return std::optional<flock>();
  };
  const auto length_held_at = [&](off_t start) {
    const std::optional<flock> found = control(F_OFD_GETLK, start, 1);
    return found && found->l_type != F_UNLCK ? std::optional(found->l_len) : std::nullopt;
  };
  if (length_held_at(0)) return 0;  // By dirwatch 1.0.
  if (control(F_OFD_SETLK, kLockStart, ::getpid())) return std::nullopt;
  return static_cast<pid_t>(length_held_at(kLockStart).value_or(0));
}

sys::Fd open_regular_file(const std::string& path, int flags) {
  sys::Fd file = sys::open_file(path, flags | O_NONBLOCK, kPrivate);
  if (!file) sys::throw_errno("cannot open the state file {}", path);
  if (sys::stat_fd(file.get()).type != sys::FileType::File) {
    throw sys::Error("the state file {} is not a regular file", path);
  }
  return file;
}

/// Whether the file is a database that has tables and lacks our id. SQLite cannot be asked that,
/// since it would first play back a journal that the owner left.
bool header_is_foreign(const std::string& path) {
  // Offsets in SQLite's file format, whose numbers are big-endian.
  constexpr size_t kIdAt = 68;
  constexpr size_t kSchemaCellsAt = 103;
  std::array<char, kSchemaCellsAt + 2> buffer{};
  const sys::Fd file = open_regular_file(path, O_RDONLY);
  const ssize_t size = ::read(file.get(), buffer.data(), buffer.size());
  const std::string_view header(buffer.data(), buffer.size());
  return size == std::ssize(buffer) && header.substr(kIdAt, 4) != "DWST" &&
         header.find_first_not_of('\0', kSchemaCellsAt) != std::string_view::npos;
}

std::string columns_of(Database& database) {
  return database.value<std::string>(
      "SELECT group_concat(name) FROM (SELECT t.name || '.' || c.name AS name "
      "FROM sqlite_master t, pragma_table_info(t.name) c "
      "WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY 1)");
}

/// The text from sqlite3's .dump lacks the two numbers that mark a state. This returns the format
/// whose tables the database has, or 0. One with a journal is not asked, which would play that
/// back.
int64_t format_by_tables(Database& database) try {
  for (const char* suffix : {"-journal", "-wal"}) {
    if (sys::stat_path(sys::real_path(database.path()) + suffix, sys::Follow::No).error == 0)
      return 0;
  }
  const std::string columns = columns_of(database);
  Database model(Database::kInMemory);
  for (size_t step = 0; step < kSteps.size(); ++step) {
    model.execute(kSteps[step]);
    if (columns_of(model) == columns) return static_cast<int64_t>(step) + 1;
  }
  return 0;
} catch (const sys::Error&) {
  return 0;
}

/// A command that has run cannot be taken back, so a full disk has to show before the first one.
/// This takes the room of a small checkpoint and its journal, and gives it back.
void require_room(const std::string& path, const std::string& directory) {
  constexpr size_t kRoom = size_t{64} * 1024;
  constexpr std::string_view kSuffix = ".part";
  std::string name = sys::join(directory, ".dirwatch-XXXXXX").append(kSuffix);
  const sys::Fd file(::mkostemps(name.data(), kSuffix.size(), O_CLOEXEC));
  if (file) ::unlink(name.c_str());
  // A share tells of a full disk only at a close.
  if (!file || !sys::write_all(file.get(), std::string(kRoom, 'x')) ||
      ::close(::dup(file.get())) != 0) {
    sys::throw_errno("cannot save the state file {}", path);
  }
}

}  // namespace

sys::Fd lock_state_file(const std::string& path) {
  sys::Fd file = open_regular_file(path, O_RDWR | O_CREAT);
  if (!sys::outwait_holder([&] { return try_lock(file.get(), path); })) {
    throw sys::InUse("the state file {} is in use by another dirwatch", path);
  }
  const std::string directory(sys::parent_of(sys::real_path(path)));
  if (::eaccess(directory.c_str(), W_OK) != 0) {
    sys::throw_errno("cannot keep the state file's journal in {}", directory);
  }
  require_room(path, directory);
  return file;
}

Database open_state_file(const std::string& path, Duration patience) {
  const bool is_foreign = header_is_foreign(path);
  Database database(path, patience);
  if (!is_foreign) return database;
  const int64_t format = format_by_tables(database);
  if (format == 0) database.refuse(Database::kForeign);
  database.refuse(
      sys::formatted("seems to be restored from a dump; to mend it, run sqlite3 {} "
                     "'PRAGMA application_id = {}; PRAGMA user_version = {}'",
                     sys::shell_quoted(path), kApplicationId, format));
}

int64_t format_of(Database& database) {
  const int64_t id = database.value("PRAGMA application_id");
  const int64_t version = database.value("PRAGMA user_version");
  // SQLite takes a file of one byte for an empty one.
  const bool is_empty = id == 0 && version == 0 &&
                        database.value("SELECT count(*) FROM sqlite_master") == 0 &&
                        sys::stat_path(database.path(), sys::Follow::Yes).size != 1;
  if (!is_empty && (id != kApplicationId || version < 1)) database.refuse(Database::kForeign);
  if (version > kStateFormat) {
    database.refuse(sys::formatted(
        "is from a newer dirwatch (format {}; this one reads up to {}); upgrade dirwatch", version,
        kStateFormat));
  }
  return version;
}

int64_t check_soundness(Database& database) {
  const int64_t format = format_of(database);
  const auto finds_rows = [&](const char* query) { return database.value(query) != 0; };
  if (database.value<std::string>("PRAGMA quick_check(1)") != "ok" ||
      std::any_of(kHasNonsense.begin(), kHasNonsense.begin() + format, finds_rows)) {
    database.refuse("is damaged; restore it or remove it");
  }
  return format;
}

void migrate(Database& database, int64_t format) {
  std::for_each(kSteps.begin() + format, kSteps.end(),
                [&](const char* step) { database.execute(step); });
  database.execute(sys::formatted("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                  kApplicationId, kStateFormat));
}

}  // namespace dirwatch
