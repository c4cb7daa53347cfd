#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace dirwatch {

/// An SQLite connection. Every failure throws, in words about the state file.
class Database {
 public:
  static constexpr std::string_view kForeign = "is not a dirwatch state; choose another name";

  /// The file must exist.
  explicit Database(std::string path);

  void execute(const std::string& sql);
  /// The first column of the first row.
  int64_t number(const char* sql);
  bool in_transaction() const;

  /// Throws "the state file <path> <problem>".
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  friend class Statement;

  void check(int result) const;

  std::string path_;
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
    int index = 0;
    (bind(++index, values), ...);
    return *this;
  }

  /// Runs up to the next row, and returns whether there is one.
  bool step();
  int64_t number(int column) const;
  std::string_view bytes(int column) const;

 private:
  void rewind();
  void bind(int index, int64_t value);
  void bind(int index, std::string_view value);

  Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace dirwatch
