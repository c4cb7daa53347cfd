#include "state/database.h"

#include <sqlite3.h>

#include <thread>

#include "sys/error.h"
#include "sys/file.h"

namespace dirwatch {

Database::Database(std::string path, Duration patience)
    : path_(std::move(path)),
      busy_milliseconds_(static_cast<int>(patience / 1ms)),
      handle_(nullptr, &sqlite3_close_v2) {
  const bool has_log =
      path_ != kInMemory && sys::stat_path(path_ + "-wal", sys::Follow::Yes).error == 0;
  // Counting its memory would have SQLite take a lock for each allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(path_.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(result);
  sqlite3_busy_timeout(handle, busy_milliseconds_);
  // Closing another program's database must not fold its write-ahead log into it.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log ? 1 : 0, nullptr);
}

void Database::execute(const std::string& sql) {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

bool Database::begin_alone(Duration patience) {
  const Instant deadline = std::chrono::steady_clock::now() + patience;
  const auto begin = [&] {
    return sqlite3_exec(handle_.get(), "BEGIN EXCLUSIVE", nullptr, nullptr, nullptr);
  };
  sqlite3_busy_timeout(handle_.get(), 0);
  int result = begin();
  for (; result == SQLITE_BUSY && std::chrono::steady_clock::now() < deadline; result = begin()) {
    std::this_thread::sleep_for(5ms);
  }
  sqlite3_busy_timeout(handle_.get(), busy_milliseconds_);
  if (result != SQLITE_BUSY) check(result);
  return result == SQLITE_OK;
}

void Database::roll_back() {
  if (sqlite3_get_autocommit(handle_.get()) == 0) execute("ROLLBACK");
}

void Database::copy_from(Database& source) {
  // What is wrong with a copy is wrong with the file, so messages name that.
  if (path_ == kInMemory) path_ = source.path_;
  sqlite3_backup* backup = sqlite3_backup_init(handle_.get(), "main", source.handle_.get(), "main");
  if (backup == nullptr) check(sqlite3_errcode(handle_.get()));
  const int result = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  check(result);
}

void Database::refuse(std::string_view problem) const {
  throw sys::Error("the state file {} {}", path_, problem);
}

void Database::check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  if (sqlite3_extended_errcode(handle_.get()) == SQLITE_READONLY_DBMOVED) {
    refuse("was deleted or moved while in use; put it back, or start " PROGRAM_NAME " again");
  }
  const std::string cause = sqlite3_errmsg(handle_.get());
  const bool is_from_system = result == SQLITE_CANTOPEN || result == SQLITE_IOERR;
  if (result == SQLITE_NOMEM ||
      (is_from_system && sys::is_shortage(sqlite3_system_errno(handle_.get())))) {
    throw sys::Shortage("cannot use the state file {}: out of memory or descriptors", path_);
  }
  switch (result) {
    case SQLITE_BUSY: throw sys::InUse("the state file {} is locked by another process", path_);
    case SQLITE_NOTADB: refuse(kForeign);
    case SQLITE_ERROR:
    case SQLITE_CORRUPT: refuse("is damaged (" + cause + "); restore it or remove it");
    default: throw sys::Error("cannot use the state file {}: {}", path_, cause);
  }
}

Statement::Handle Statement::prepare(Database& database, const char* sql) {
  Handle& kept = database.prepared_.try_emplace(sql, nullptr, &sqlite3_finalize).first->second;
  if (!kept) {
    sqlite3_stmt* handle = nullptr;
    database.check(sqlite3_prepare_v2(database.handle_.get(), sql, -1, &handle, nullptr));
    kept.reset(handle);
  }
  return {kept.get(), &sqlite3_reset};
}

bool Statement::step() {
  const int result = sqlite3_step(handle_.get());
  database_.check(result);
  at_ = 0;
  return result == SQLITE_ROW;
}

void Statement::bind(int64_t number) {
  database_.check(sqlite3_bind_int64(handle_.get(), ++at_, number));
}

void Statement::bind(std::string_view bytes) {
  database_.check(
      sqlite3_bind_blob64(handle_.get(), ++at_, bytes.data(), bytes.size(), SQLITE_STATIC));
}

void Statement::bind(std::nullopt_t /*null*/) {
  database_.check(sqlite3_bind_null(handle_.get(), ++at_));
}

int64_t Statement::take_number() {
  return sqlite3_column_int64(handle_.get(), at_++);
}

bool Statement::take_null() {
  const bool is_null = sqlite3_column_type(handle_.get(), at_) == SQLITE_NULL;
  if (is_null) ++at_;
  return is_null;
}

std::string_view Statement::take_bytes() {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_.get(), at_));
  return {data, static_cast<size_t>(sqlite3_column_bytes(handle_.get(), at_++))};
}

}  // namespace dirwatch
