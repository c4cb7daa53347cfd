#pragma once

#include <list>

#include "deliver/files/partial.h"
#include "deliver/records/sink.h"
#include "model/own_names.h"

namespace dirwatch {

/// One file for each batch, hidden until the batch is complete and a checkpoint has recorded it.
///
/// The state stores each hidden file's length in the transaction that stores the events in it.
/// After a crash the file is cut back to that length and published, and so no record is in two.
class RolledSink final : public Sink {
 public:
  /// Removes the hidden files that a crash left, so recover() must come first.
  explicit RolledSink(const DeliveryOptions& options);

  void add(std::string_view record, const Batch& batch) override;
  void flush() override;
  size_t backlog() const override { return backlog_; }
  bool has_room() const override;
  bool awaits_checkpoint() const override;
  std::vector<Segment> sync() override;
  void publish() override;
  void release() override { files_.clear(); }

  uint64_t highest_label() const;

  /// Gives their names to the files that a checkpoint recorded, if they still lack them.
  static void recover(const std::vector<Segment>& unpublished);

 private:
  struct File {
    std::weak_ptr<const std::string> batch;
    std::string final_path;
    std::string unwritten{};
    std::optional<Partial> partial{};
    uint64_t length = 0;
    bool complete = false;
  };

  RolledNames names_;
  std::string tag_;
  std::list<File> files_;
  std::string stray_;  ///< Markers that came between two batches, for the next one.
  size_t backlog_ = 0;
};

}  // namespace dirwatch
