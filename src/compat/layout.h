#pragma once

#include <string>

#include "compat/event.h"
#include "compat/options.h"

namespace dirwatch::compat {

/// Turns events into records: the default line, --csv or --format. Names stay exact bytes, and
/// no record is cut short.
class Layout {
 public:
  /// Throws for a format that inotifywait refuses.
  explicit Layout(const Options& options);

  /// The text lasts until the next call.
  std::string_view record(const Event& event);

 private:
  /// Appends the conversion that starts `rest`, just after a '%'. Returns its length.
  size_t convert(std::string_view rest, const Event& event);

  bool is_csv_;
  std::string format_;
  std::string time_format_;
  std::string record_;
};

}  // namespace dirwatch::compat
