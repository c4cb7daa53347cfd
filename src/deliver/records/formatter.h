#pragma once

#include "deliver/options.h"
#include "deliver/records/format.h"
#include "model/receipt.h"
#include "sys/calendar.h"

namespace dirwatch {

/// What a format can print beside the event.
class PathCounts {
 public:
  virtual ~PathCounts() = default;

  virtual size_t requested_paths() const = 0;
  virtual size_t available_paths() const = 0;
};

/// Writes events as records. Names are exact bytes, except where they could forge a line or steer
/// a terminal.
class Formatter {
 public:
  /// Throws if the format is bad.
  Formatter(const RecordOptions& options, const PathCounts& counts, bool on_terminal)
      : options_(options), counts_(counts), on_terminal_(on_terminal) {}

  /// The record is of the receipt's output if it has one, and otherwise of its change.
  void append(std::string& out, const Receipt& receipt);
  /// Whether a program could get the exact name from the record of this change.
  bool is_exact(const Change& event) const;
  void append_line(std::string& out, std::string_view line) const;
  /// SCAN_END.
  void append_marker(std::string& out) const;

 private:
  void append_text(std::string& out, const Change& event, const Receipt& receipt);
  void append_json(std::string& out, const Change& event, const Receipt& receipt);
  void append_long(std::string& out, const Change& event, const Author* author);
  void append_csv(std::string& out, const Change& event);
  void append_name(std::string& out, std::string_view name);
  void append_quoted(std::string& out, std::string_view name) const;
  void append_as_typed(std::string& out, std::string_view path, FileType type) const;
  void append_value(std::string& out, char conversion, const Change& event, const Receipt& receipt);

  const RecordOptions& options_;
  const PathCounts& counts_;
  const bool on_terminal_;
  const Format format_{options_.format};
  const bool in_lines_ = (format_.pieces.back().text + options_.terminator).ends_with('\n');
  sys::TimeWriter iso_times_{std::nullopt, options_.nanoseconds};
  sys::TimeWriter long_times_{options_.time_format.value_or("%F %T"), false};
  sys::TimeWriter event_times_{options_.time_format, options_.nanoseconds};
  sys::TimeWriter mtimes_ = event_times_;
  bool told_of_newlines_ = false;
};

}  // namespace dirwatch
