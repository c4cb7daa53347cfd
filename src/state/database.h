#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sys/clock.h"

struct sqlite3;
struct sqlite3_stmt;

namespace dirwatch {

/// An SQLite connection. Every failure throws, in words about the state file.
class Database {
 public:
  static constexpr std::string_view kForeign = "is not a dirwatch state; choose another name";
  static constexpr const char* kInMemory = ":memory:";

  /// The file must exist. `patience` is how long to wait for another connection's lock.
  explicit Database(std::string path, Duration patience = 1s);

  const std::string& path() const { return path_; }
  void execute(const std::string& sql);
  /// The first column of the first row.
  int64_t number(const char* sql);
  /// Begins a transaction that has the file to itself. Returns false if others are using it. Unlike
  /// SQLite's own wait, this one keeps no new reader out while it lasts.
  bool begin_alone(Duration patience);
  /// Does nothing outside a transaction, which SQLite ends by itself after some errors.
  void roll_back();
  /// Replaces all that it holds, in one transaction.
  void copy_from(Database& source);

  /// Throws "the state file <path> <problem>".
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  friend class Statement;

  void check(int result) const;

  std::string path_;
  int busy_milliseconds_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// A prepared statement. Strings are bound as blobs, so any bytes are safe.
class Statement {
 public:
  Statement(Database& database, const char* sql);

  /// Begins a new run. Strings must outlive it.
  template <typename... Values>
  Statement& with(const Values&... values) {
    rewind();
    return and_with(values...);
  }
  /// Binds the parameters that come next.
  template <typename... Values>
  Statement& and_with(const Values&... values) {
    (bind(values), ...);
    return *this;
  }

  /// Runs up to the next row, and returns whether there is one.
  bool step();
  bool is_null(int column) const;
  int64_t number(int column) const;
  WallTime time(int column) const { return WallTime(Duration(number(column))); }
  std::string_view bytes(int column) const;
  std::string string(int column) const { return std::string(bytes(column)); }

 private:
  void rewind();
  void bind(int64_t value);
  void bind(WallTime time) { bind(time.time_since_epoch().count()); }
  void bind(std::string_view value);
  void bind(std::nullopt_t null);
  template <typename Value>
  void bind(const std::optional<Value>& value) {
    value ? bind(*value) : bind(std::nullopt);
  }

  Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  int bound_ = 0;
};

}  // namespace dirwatch
