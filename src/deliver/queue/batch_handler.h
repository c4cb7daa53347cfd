#pragma once

#include <deque>

#include "deliver/queue/handler.h"
#include "deliver/records/formatter.h"

namespace dirwatch {

/// Runs one command for each batch (-X), one at a time, with the records on its stdin.
class BatchHandler final : public Handler {
 public:
  explicit BatchHandler(Shift& shift)
      : shift_(shift), formatter_(shift.options.records, shift.listener, false) {}

  bool has_room() const override;
  void take(Event&& event) override;
  void collect() override;
  void start() override;
  Instant next_step() const override;
  void cancel(Duration grace) override;
  size_t queued() const override { return waiting_for_user_ + (work_ ? work_->size : 0); }
  bool running() const override { return job_ != nullptr; }
  bool busy() const override {
    return running() || starts_at() <= shift_.now || (work_ && !closed_);
  }

 private:
  /// One batch, through all its attempts. A running job has it to itself.
  struct Work {
    std::vector<Event> events;  ///< With the silent ones and markers that came between.
    size_t size = 0;
    std::string label;
    std::string records;
    uint64_t attempts = 0;
    bool has_retries = false;

    std::optional<std::string> problem;
    std::vector<bool> moved;
    size_t unmovable = 0;

    void perform(const Actions& actions, Worker& worker);
    void take_in_mtimes();
    void move_files(const Destination& destination, const Worker& worker);
  };

  uint64_t full_size() const;
  Instant starts_at() const;
  void gather();
  void conclude();
  void give_up_on_moved_files();
  void pass_on(Event&& event) { shift_.pass_on(std::move(event), batch_); }

  Shift& shift_;
  Formatter formatter_;
  std::deque<Event> waiting_;
  size_t waiting_for_user_ = 0;
  Instant first_arrival_;
  Instant last_arrival_;

  std::shared_ptr<Work> work_;
  Batch batch_;
  std::unique_ptr<Job> job_;
  Instant retry_at_;
  bool closed_ = false;  ///< No further command will start.
};

}  // namespace dirwatch
