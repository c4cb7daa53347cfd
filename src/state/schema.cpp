#include "state/schema.h"

#include <fcntl.h>

#include <array>

#include "sys/error.h"
#include "sys/file.h"
#include "sys/path.h"

namespace dirwatch {
namespace {

constexpr int64_t kApplicationId = 0x44575354;  // "DWST"
constexpr int64_t kVersion = 1;

/// dirwatch(7) describes these. A change needs a new version, and a migration from the old one.
constexpr const char* kTables = R"(
CREATE TABLE files (path BLOB PRIMARY KEY, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                    size INTEGER NOT NULL, mtime INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE paths (path BLOB NOT NULL, added INTEGER NOT NULL, has_baseline INTEGER NOT NULL);
CREATE TABLE mounts (path BLOB NOT NULL);
CREATE TABLE segments (partial BLOB NOT NULL, final BLOB NOT NULL, length INTEGER NOT NULL);
CREATE TABLE counters (last_batch INTEGER NOT NULL);
INSERT INTO counters VALUES (0);
)";

/// Whether there is a row that no dirwatch would have written. 2F is a slash and 30 the next byte;
/// text sorts before every blob.
constexpr const char* kHasNonsense = R"(
SELECT EXISTS (SELECT 1 FROM files WHERE path < X'2F' OR path >= X'30' OR type NOT IN (0, 1, 2))
    OR EXISTS (SELECT 1 FROM paths WHERE path < X'2F' OR path >= X'30')
    OR (SELECT count(*) FROM counters) != 1
)";

/// Whether the file is a database that has tables and lacks our id. SQLite cannot be asked that,
/// since it would first play back a journal that the owner left.
bool header_is_foreign(const std::string& path) {
  // Offsets in SQLite's file format, whose numbers are big-endian.
  constexpr size_t kIdAt = 68;
  constexpr size_t kSchemaCellsAt = 103;
  std::array<char, kSchemaCellsAt + 2> buffer{};
  const ssize_t size = ::read(sys::open_file(path, O_RDONLY).get(), buffer.data(), buffer.size());
  const std::string_view header(buffer.data(), buffer.size());
  return size == std::ssize(buffer) && header.substr(kIdAt, 4) != "DWST" &&
         header.find_first_not_of('\0', kSchemaCellsAt) != std::string_view::npos;
}

bool has_sound_pages(Database& database) {
  Statement check(database, "PRAGMA quick_check(1)");
  return check.step() && check.bytes(0) == "ok";
}

}  // namespace

sys::Fd lock_state_file(const std::string& path) {
  sys::Fd file = sys::open_file(path, O_RDWR | O_CREAT | O_NOCTTY | O_NONBLOCK);
  if (!file) sys::throw_errno("cannot open the state file {}", path);
  if (sys::stat_fd(file.get()).type != sys::FileType::File) {
    throw sys::Error("the state file {} is not a regular file", path);
  }
  // SQLite locks bytes at 1 GiB, so the first is free.
  flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1, .l_pid = 0};
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) != 0) {
    if (errno != EAGAIN && errno != EACCES) sys::throw_errno("cannot lock the state file {}", path);
    throw sys::InUse("the state file {} is in use by another dirwatch", path);
  }
  const std::string directory(sys::parent_of(sys::real_path(path)));
  if (::eaccess(directory.c_str(), W_OK) != 0) {
    sys::throw_errno("cannot keep the state file's journal in {}", directory);
  }
  return file;
}

Database open_state_file(const std::string& path) {
  const bool is_foreign = header_is_foreign(path);
  Database database(path);
  if (is_foreign) database.refuse(Database::kForeign);
  const int64_t id = database.number("PRAGMA application_id");
  const int64_t version = database.number("PRAGMA user_version");
  // SQLite takes a file of one byte for an empty one.
  const bool is_empty = id == 0 && version == 0 &&
                        database.number("SELECT count(*) FROM sqlite_master") == 0 &&
                        sys::stat_path(path, sys::Follow::Yes).size != 1;
  if (!is_empty && (id != kApplicationId || version < 1)) database.refuse(Database::kForeign);
  if (version > kVersion) {
    database.refuse(sys::formatted(
        "is from a newer dirwatch (format {}; this one reads up to {}); upgrade dirwatch", version,
        kVersion));
  }
  if (!has_sound_pages(database) || (!is_empty && database.number(kHasNonsense) != 0)) {
    database.refuse("is damaged; restore it or remove it");
  }
  // EXTRA also syncs the journal's removal, which is the moment of commit.
  database.execute("PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE");
  if (is_empty) {
    database.execute(sys::formatted("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                    kApplicationId, kVersion, kTables));
  }
  database.execute("COMMIT");
  return database;
}

}  // namespace dirwatch
