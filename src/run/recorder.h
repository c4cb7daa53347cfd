#pragma once

#include <utility>

#include "deliver/records/output.h"
#include "run/config.h"
#include "run/environment.h"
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

/// Takes receipts: has their records written, passes them to the state, and takes checkpoints.
///
/// Whatever waits for a disk is a job, and one runs at a time. So a checkpoint finds in the sink
/// exactly the records of the receipts that it saves.
class Recorder {
 public:
  /// Stands for one checkpoint. 0 is always over.
  using Ticket = uint64_t;

  /// Waits for the disk, and throws if the sink cannot be opened.
  Recorder(const Config& config, const Environment& environment, const PathCounts& counts,
           Instant now);

  Output& output() const { return *output_; }
  State& state() { return state_; }
  void take(Receipt&& receipt);
  void note_failure(const std::string& place, const std::optional<Receipt>& failure);

  void step(Instant now, uint64_t last_batch);
  Instant next_step() const;
  std::optional<Failure> take_failure() { return std::exchange(failure_, std::nullopt); }

  /// Asks for a checkpoint of all that has been acknowledged.
  Ticket request_checkpoint() { return wanted_ = begun_ + 1; }
  bool is_over(Ticket ticket) const { return ended_ >= ticket; }
  /// What went wrong with the latest checkpoint, if anything did.
  const std::optional<std::string>& problem() const { return problem_; }
  bool saves_each_delivery() const;
  /// Whether commands must wait, because each delivery is to be saved before the next begins.
  bool holds_commands() const;

  /// Writes what a file still lacks, takes a checkpoint, publishes every batch, and stops.
  void finish();
  /// Stops at once, and drops the deliveries since the last checkpoint.
  void roll_back();
  bool has_stopped() const { return mode_ == Mode::Stopped && !is_busy() && is_over(wanted_); }
  /// Goes on from the last checkpoint, with a new sink.
  void rewind();
  /// What a new delivery begins with. It is there once at the start, and once after each rewind().
  std::optional<Ledger> take_ledger() { return std::exchange(ledger_, std::nullopt); }

  uint64_t delivered() const { return earlier_delivered_ + output_->delivered(); }
  /// As of the last checkpoint.
  uint64_t committed() const { return committed_; }
  /// Events, whether or not a reset has brought them back since.
  uint64_t failed() const { return failed_; }
  std::optional<WallTime> last_delivered() const { return last_delivered_; }

 private:
  enum class Mode : uint8_t {
    Recording,
    Finishing,
    Stopped,  ///< A checkpoint saves only what no reset undoes: outcomes, failures and added PATHs.
    Rewinding,
  };
  struct Checkpoint;

  bool is_busy() const { return job_.running() || output_->is_busy(); }
  Instant checkpoint_at() const;
  void collect();
  void begin_checkpoint(uint64_t last_batch);
  void end_checkpoint(Checkpoint& checkpoint);
  void begin_output(std::shared_ptr<Sink> sink, Ledger ledger);
  void wait_out(std::string_view shortage);

  const Config& config_;
  const Environment& environment_;
  const PathCounts& counts_;
  const std::shared_ptr<Store>& store_ = environment_.store;  ///< Null without --state.
  State state_{store_};
  std::unique_ptr<Output> output_;
  std::optional<Ledger> ledger_;

  Mode mode_ = Mode::Recording;
  sys::Background<std::shared_ptr<Checkpoint>> job_;
  Ticket wanted_ = 0;
  Ticket begun_ = 0;
  Ticket ended_ = 0;
  std::optional<std::string> problem_;
  std::optional<Failure> failure_;

  Instant now_;
  Instant period_start_;
  Instant paused_until_;    ///< After a shortage.
  Instant reader_seen_at_;  ///< When the reader of a pipe was last known to keep up.
  bool is_diverted_ = false;
  uint64_t earlier_delivered_ = 0;
  uint64_t committed_ = 0;
  uint64_t failed_ = 0;
  std::optional<WallTime> last_delivered_ = state_.mark().last_delivered;
};

}  // namespace dirwatch
