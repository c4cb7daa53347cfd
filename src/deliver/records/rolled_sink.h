#pragma once

#include <map>

#include "deliver/files/temporary_file.h"
#include "deliver/options.h"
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

  size_t write(std::string_view records, const std::string& batch) override;
  bool may_block() const override { return true; }
  void end_batch(const std::string& batch) override;
  void finish() override;
  uint64_t highest_batch() const override { return highest_batch_; }
  std::vector<Segment> sync() override;
  void publish() override;
  void close() override { files_.clear(); }

  /// Gives their names to the files that a checkpoint recorded, if they still lack them.
  static void recover(const std::vector<Segment>& unpublished);

 private:
  struct File {
    File(const deliver::Place& neighbour, std::string_view tag) : partial(neighbour, tag, 0666) {}

    deliver::TemporaryFile partial;
    uint64_t length = 0;
    bool is_complete = false;
  };

  RolledNames names_;
  std::string tag_;
  uint64_t highest_batch_;
  std::map<std::string, File> files_;  ///< By label.
  std::string stray_;                  ///< Markers that came between two batches, for the next one.
};

}  // namespace dirwatch
