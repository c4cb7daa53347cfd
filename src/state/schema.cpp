#include "state/schema.h"

#include <fcntl.h>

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

void check_soundness(Database& database) {
  Statement check(database, "PRAGMA quick_check(1)");
  if (!check.step() || check.bytes(0) != "ok") {
    database.refuse("is damaged; restore it or remove it");
  }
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
  Database database(path);
  const int64_t id = database.number("PRAGMA application_id");
  const int64_t version = database.number("PRAGMA user_version");
  // SQLite takes a file of one byte for an empty one.
  const bool is_empty = id == 0 && version == 0 &&
                        database.number("SELECT count(*) FROM sqlite_master") == 0 &&
                        sys::stat_path(path, sys::Follow::Yes).size != 1;
  if (!is_empty && (id != kApplicationId || version < 1)) {
    database.refuse("is not a dirwatch state; choose another name");
  }
  if (version > kVersion) {
    database.refuse(sys::formatted(
        "is from a newer dirwatch (format {}; this one reads up to {}); upgrade dirwatch", version,
        kVersion));
  }
  check_soundness(database);
  // EXTRA also syncs the journal's removal, which is the moment of commit.
  database.execute("PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE");
  if (is_empty) {
    database.execute(sys::formatted("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                    kApplicationId, kVersion, kTables));
  }
  database.execute("COMMIT");
  return database;
}

}  // namespace dirwatch
