#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "sys/clock.h"

struct sqlite3;
struct sqlite3_stmt;

namespace dirwatch {

class Database;

/// What SQLite keeps as an integer.
template <typename Value>
concept Countable = std::is_integral_v<Value> || std::is_enum_v<Value>;

/// One run of a prepared statement. Strings are bound as blobs, so any bytes are safe. An empty
/// optional is NULL, and a tuple stands for a run of columns.
class Statement {
 public:
  /// `sql` lasts for good, and is prepared only the first time. Strings must outlive the run.
  template <typename... Values>
  Statement(Database& database, const char* sql, const Values&... values)
      : database_(database), handle_(prepare(database, sql)) {
    bind(std::tie(values...));
  }

  /// Runs up to the next row, and returns whether there is one.
  bool step();
  /// Takes the next columns of that row. A string_view lasts until the next step.
  template <typename... Values>
  void read(Values&&... values) {
    (take(values), ...);
  }

 private:
  using Handle = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
  friend class Database;

  static Handle prepare(Database& database, const char* sql);

  void bind(int64_t number);
  void bind(std::string_view bytes);
  void bind(std::nullopt_t null);
  void bind(Countable auto value) { bind(static_cast<int64_t>(value)); }
  void bind(Duration span) { bind(span.count()); }
  void bind(WallTime time) { bind(time.time_since_epoch()); }
  template <typename Value>
  void bind(const std::optional<Value>& value) {
    value ? bind(*value) : bind(std::nullopt);
  }
  template <typename... Values>
  void bind(const std::tuple<Values...>& run) {
    std::apply([this](const auto&... values) { (this->bind(values), ...); }, run);
  }
  template <typename Row>
  void bind(const std::vector<Row>& rows) {
    for (const Row& row : rows) bind(row);
  }

  int64_t take_number();
  /// Skips the next column if it is NULL.
  bool take_null();
  std::string_view take_bytes();
  void take(std::string_view& bytes) { bytes = take_bytes(); }
  void take(std::string& bytes) { bytes = take_bytes(); }
  template <Countable Value>
  void take(Value& value) {
    value = static_cast<Value>(take_number());
  }
  void take(Duration& span) { span = Duration(take_number()); }
  void take(WallTime& time) { time = WallTime(Duration(take_number())); }
  template <typename Value>
  void take(std::optional<Value>& value) {
    take_null() ? value.reset() : take(value.emplace());
  }
  template <typename... Values>
  void take(const std::tuple<Values...>& run) {
    std::apply([this](auto&... values) { this->read(values...); }, run);
  }

  Database& database_;
  Handle handle_;  ///< Its end only resets the statement, which lets go of the file.
  int at_ = 0;     ///< So many parameters have been bound or, after a step, columns read.
};

/// An SQLite connection. Every failure throws, in words about the state file.
class Database {
 public:
  static constexpr std::string_view kForeign = "is not a dirwatch state; choose another name";
  static constexpr const char* kInMemory = ":memory:";

  /// The file must exist. `patience` is how long to wait for another connection's lock.
  explicit Database(std::string path, Duration patience = 1s);

  const std::string& path() const { return path_; }
  void execute(const std::string& sql);
  /// Runs one statement that gives no rows.
  void run(const char* sql, const auto&... values) { Statement(*this, sql, values...).step(); }
  /// The first column of the first row.
  template <typename Value = int64_t>
  Value value(const char* sql) {
    Value first{};
    if (Statement row(*this, sql); row.step()) row.read(first);
    return first;
  }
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
  std::unordered_map<const char*, Statement::Handle> prepared_;
};

}  // namespace dirwatch
