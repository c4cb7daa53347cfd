#include "state/store.h"

#include <fcntl.h>

#include "sys/directory.h"
#include "sys/error.h"
#include "sys/log.h"
#include "sys/mount.h"

namespace dirwatch {
namespace {

/// A query in the sqlite3 shell is over by then.
constexpr Duration kPatienceWithReaders = 1s;
/// For another dirwatch's commit or copy, which is sure to end.
constexpr Duration kPatienceWithPeers = 60s;

std::string next_path_of(const std::string& path) {
  return sys::real_path(path) + "-next";
}

/// FILE-next, if it holds a state. One that a stranger has put there does not count.
std::optional<Database> open_next(const std::string& path) {
  const std::string next_path = next_path_of(path);
  const sys::FileInfo info = sys::stat_path(next_path, sys::Follow::No);
  const bool is_trusted = info.owner == 0 || info.owner == ::geteuid() ||
                          info.owner == sys::stat_path(path, sys::Follow::Yes).owner;
  if (info.error != 0 || info.type != FileType::File || !is_trusted) return std::nullopt;
  Database next = open_state_file(next_path, kPatienceWithPeers);
  return format_of(next) > 0 ? std::optional(std::move(next)) : std::nullopt;
}

/// EXTRA also syncs the journal's removal, which is the moment of commit.
constexpr const char* kMakeDurable = "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA";
/// This throws InUse if another connection is writing. Readers do not matter.
constexpr const char* kRefuseWriters = "BEGIN IMMEDIATE; ROLLBACK";

}  // namespace

void Store::own(const std::string& path) {
  lock_ = lock_state_file(path);
  main_ = open_state_file(path);
  // SMB's own locks cannot be raised from reading to writing, so SQLite is shut out by itself.
  if (sys::mount_of(path).share == sys::Share::Smb && !main_.begin_alone(kPatienceWithReaders)) {
    main_.refuse("cannot be locked on this SMB share; put it on a local disk, or mount with nobrl");
  }
  main_.roll_back();
  // Whoever removes the state wants a new one, whatever lies beside it.
  if (format_of(main_) > 0) next_ = open_next(path);
  const int64_t format = verify();
  main_.execute(kMakeDurable);
  main_.execute(kRefuseWriters);
  if (next_) {
    next_->execute(kMakeDurable);
    copy_back();
  } else {
    ::unlink(next_path_of(path).c_str());
  }
  if (format == kStateFormat) return;
  transact([&](Database& database) { migrate(database, format); });
  upgraded_from_ = format;
}

void Store::copy(const std::string& path) {
  Database file = open_state_file(path, kPatienceWithPeers);
  std::optional<Database> next;
  try {
    if (format_of(file) > 0) next = open_next(path);
  } catch (const sys::Error&) {
    // Its owner may have copied it back and removed it just now.
    if (sys::stat_path(next_path_of(path), sys::Follow::No).error == 0) throw;
  }
  main_.copy_from(next ? *next : file);
  migrate(main_, verify());
}

int64_t Store::verify() {
  const std::lock_guard lock(mutex_);
  return check_soundness(database());
}

bool Store::write(const Commit& commit) {
  const std::lock_guard lock(mutex_);
  if (next_) copy_back();
  if (!commit.updates.empty() || commit.lists || commit.mark) {
    transact([&](Database& database) { write_rows(database, commit); });
  }
  return next_.has_value();
}

void Store::transact(const std::function<void(Database&)>& write) {
  if (!next_ && !main_.begin_alone(kPatienceWithReaders)) divert();
  Database& target = database();
  try {
    if (next_) target.execute("BEGIN EXCLUSIVE");
    write(target);
    target.execute("COMMIT");
  } catch (...) {
    target.roll_back();
    throw;
  }
}

void Store::divert() {
  main_.execute(kRefuseWriters);
  // Beside an empty database, the next start would not trust the copy.
  if (format_of(main_) == 0) {
    throw sys::InUse("the state file {} is locked by another process", main_.path());
  }
  const std::string path = next_path_of(main_.path());
  ::unlink(path.c_str());
  if (!sys::open_file(path, O_WRONLY | O_CREAT | O_EXCL, sys::stat_fd(lock_.get()).permissions)) {
    sys::throw_errno("cannot create {}", path);
  }
  Database next(path, kPatienceWithPeers);
  next.execute(kMakeDurable);
  next.copy_from(main_);
  next_ = std::move(next);
  sys::trace("another program is reading {}, so checkpoints go to {}", main_.path(), path);
}

void Store::copy_back() {
  if (!main_.begin_alone({})) return;
  main_.roll_back();
  try {
    main_.copy_from(next_.value());
  } catch (const sys::InUse&) {
    return;  // A new reader was quicker.
  }
  const std::string path = next_.value().path();
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) sys::throw_errno("cannot remove {}", path);
  next_.reset();
  sys::sync_directory(std::string(sys::parent_of(path)));
}

}  // namespace dirwatch
