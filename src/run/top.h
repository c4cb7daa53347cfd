#pragma once

#include "run/pipeline.h"
#include "sys/poller.h"
#include "sys/signals.h"

namespace dirwatch {

/// Shows the tally of --top: on a terminal once a second, and anywhere at the end.
///
/// Between two drawings the cursor rests at the start of the table, where it stays even if a resize
/// breaks the lines below it. No mode of the terminal is left changed, so nothing has to be
/// restored.
class Top {
 public:
  /// It must be made before any thread is.
  Top(const Config& config, Pipeline& pipeline, Tally& tally);

  /// Draws if that is due, and tells `poller` what to wait for next.
  void step(Instant now, sys::Poller& poller);
  /// Shows the last table. Returns false if the reader of stdout has gone, and throws on errors.
  bool finish();

 private:
  enum class Cursor : uint8_t { AtStart, Below };

  void fold();
  void draw(Cursor cursor) const;

  const RecordOptions& options_;
  Pipeline& pipeline_;
  Tally& tally_;
  std::optional<sys::SignalQueue> signals_;  ///< Only for a live table: resizes and Ctrl-Z.
  Instant period_start_ = kNever;            ///< The first begins once the watches are in place.
};

}  // namespace dirwatch
