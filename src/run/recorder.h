#pragma once

#include "deliver/records/output.h"
#include "run/config.h"
#include "state/state.h"

namespace dirwatch {

/// Something that the pipeline cannot get past by itself.
struct Failure {
  enum class Kind : uint8_t {
    Fatal,
    Write,       ///< To the output file or the state. A reset may cure it.
    Command,     ///< A batch command's, or a wait that ran out. A reset may cure it.
    ReaderGone,  ///< No fault, but the end of the run.
  };

  Kind kind;
  std::string message;
};

/// Opens the sink, given the batch files that the last checkpoint left unpublished.
using SinkOpener = std::function<std::shared_ptr<Sink>(const std::vector<Segment>&)>;

/// Takes receipts: has their records written, passes them to the state, and takes checkpoints.
class Recorder {
 public:
  /// `state` may be null. Throws if the sink cannot be opened.
  Recorder(const Config& config, const PathCounts& counts, State* state, SinkOpener open_sink,
           Instant now);

  Output& output() { return *output_; }
  /// Writes records, and takes a checkpoint if one is due.
  void step(Instant now, uint64_t last_batch);
  Instant next_step() const;
  std::optional<Failure> take_failure() { return std::exchange(failure_, std::nullopt); }

  /// Makes the deliveries so far durable. Returns what went wrong, if anything did.
  std::optional<std::string> checkpoint();
  /// Writes no more, and drops the deliveries since the last checkpoint.
  void roll_back();
  /// Goes on from the last checkpoint. Throws if the sink cannot be opened.
  void rewind();
  Ledger ledger() const { return {.last_batch = last_batch_}; }

  uint64_t delivered() const { return delivered_; }
  /// As of the last checkpoint.
  uint64_t committed() const { return committed_; }

 private:
  const Config& config_;
  const PathCounts& counts_;
  State* state_;
  SinkOpener open_sink_;
  std::unique_ptr<Output> output_;

  Instant now_;
  Instant period_start_;
  std::optional<Failure> failure_;
  bool is_rolled_back_ = false;
  uint64_t last_batch_ = 0;
  uint64_t delivered_ = 0;
  uint64_t committed_ = 0;
};

}  // namespace dirwatch
