#pragma once

#include "deliver/queue/batches.h"
#include "model/ledger.h"
#include "sys/poller.h"

namespace dirwatch {

/// Where records go. Whatever writes throws on failure, and leaves no part of a record in a file.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void add(std::string_view record, const Batch& batch) = 0;
  /// Writes as much as it can without waiting.
  virtual void flush() = 0;
  /// The bytes that were added and are not yet written.
  virtual size_t backlog() const = 0;
  virtual bool has_room() const = 0;
  virtual bool is_terminal() const { return false; }
  virtual void prepare(sys::Poller& /*poller*/) const {}
  virtual void reopen() {}
  /// Lets go of its files, so that a successor can recover them.
  virtual void release() {}

  // A checkpoint is sync(), the state's commit, and then publish().
  virtual bool awaits_checkpoint() const { return false; }
  /// Makes what is written durable. Returns the batch files that do not have their names yet.
  virtual std::vector<Segment> sync() = 0;
  virtual void publish() {}

 protected:
  static constexpr size_t kMaxBacklog = size_t{256} * 1024;
};

}  // namespace dirwatch
