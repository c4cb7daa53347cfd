#pragma once

#include <mutex>

#include "state/rows.h"
#include "state/schema.h"

namespace dirwatch {

/// The state file. Every call waits for the disk, may come from any thread, and throws on failure.
///
/// SQLite cannot commit while another program reads. A reader that stays is not waited for: the
/// state goes on in a copy, FILE-next, which is copied back once the reader has left.
class Store {
 public:
  enum class Access : uint8_t {
    Own,   ///< Creates, locks and migrates the file. Throws InUse if another process holds it.
    Copy,  ///< Works on a copy in memory, whoever holds the file.
  };

  /// A new state, in memory.
  Store() { migrate(main_, 0); }
  Store(const std::string& path, Access access) { access == Access::Own ? own(path) : copy(path); }

  /// The format that the file had, if opening it has changed that. Otherwise 0.
  int64_t upgraded_from() const { return upgraded_from_; }

  /// Writes nothing if it changes nothing. Returns whether FILE-next is in use, which the next
  /// write() tries to copy back even then.
  bool write(const Commit& commit);

  /// Visits the files at or below `path`, in the order of path bytes.
  void visit(const std::string& path, const std::function<void(const KnownFile&)>& visitor);
  Summary summary();
  Ledger ledger();
  /// Oldest first. Of a change, the history has only the path.
  std::vector<Receipt> failures();
  std::vector<Receipt> history();
  /// Throws if it is damaged, as the next start would. Returns its format.
  int64_t verify();

 private:
  Database& database() { return next_ ? *next_ : main_; }
  static void write_rows(Database& database, const Commit& commit);
  void own(const std::string& path);
  void copy(const std::string& path);
  void transact(const std::function<void(Database&)>& write);
  void divert();
  void copy_back();

  sys::Fd lock_;
  std::mutex mutex_;
  Database main_{Database::kInMemory};
  std::optional<Database> next_;
  int64_t upgraded_from_ = 0;
};

}  // namespace dirwatch
