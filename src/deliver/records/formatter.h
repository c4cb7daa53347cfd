#pragma once

#include "deliver/listener.h"
#include "deliver/options.h"
#include "deliver/records/format.h"

namespace dirwatch {

/// Writes events as records. Names are exact bytes, except where they could forge a line or steer
/// a terminal.
class Formatter {
 public:
  /// Throws if the format is bad.
  Formatter(const RecordOptions& options, const PathCounts& counts, bool on_terminal);

  void append(std::string& out, const Change& event, std::string_view label);

 private:
  void append_text(std::string& out, const Change& event, std::string_view label);
  void append_csv(std::string& out, const Change& event) const;
  void append_name(std::string& out, std::string_view name);
  void append_quoted(std::string& out, std::string_view name) const;
  std::string value_of(char conversion, const Change& event, std::string_view label) const;
  std::string calendar_time(WallTime time) const;

  const RecordOptions& options_;
  const PathCounts& counts_;
  Format format_;
  bool on_terminal_;
  bool in_lines_;
  bool told_of_newlines_ = false;
};

}  // namespace dirwatch
