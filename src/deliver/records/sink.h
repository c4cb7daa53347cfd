#pragma once

#include "deliver/options.h"
#include "model/ledger.h"
#include "sys/error.h"

namespace dirwatch {

/// Nobody reads stdout any more.
class ReaderGone : public sys::Error {
 public:
  using Error::Error;
};

/// Where records go. Whatever writes throws on failure, and leaves no part of a record in a file.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Writes whole records of one batch, or as much as a pipe has room for. Returns how much.
  virtual size_t write(std::string_view records, const std::string& batch) = 0;
  /// Whether its calls can wait for a disk. They are then made by one job at a time, and write()
  /// never falls short. Of any other sink, only write() and backlog() are called.
  virtual bool may_block() const { return false; }
  /// What to poll for room, after a write() that fell short.
  virtual int fd() const { return -1; }
  struct Backlog {
    uint64_t bytes = 0;
    bool has_reader = false;
  };
  /// What lies unread in a pipe, whoever has written it.
  virtual Backlog backlog() const { return {}; }
  virtual bool is_terminal() const { return false; }
  virtual void end_batch(const std::string& /*batch*/) {}
  /// Ends every batch.
  virtual void finish() {}
  virtual void reopen() {}
  /// The highest counted label among the files that were there when it was opened.
  virtual uint64_t highest_batch() const { return 0; }

  // A checkpoint is sync(), the state's commit, and then publish().
  /// Makes what is written durable. Returns the batch files that do not have their names yet.
  virtual std::vector<Segment> sync() { return {}; }
  virtual void publish() {}
  /// Lets go of its files, so that a successor can recover them.
  virtual void close() {}
};

/// Stdout, or the one file of -o. Throws if that cannot be opened.
std::shared_ptr<Sink> open_stream_sink(const DeliveryOptions& options);
/// Finishes the batch files of the last checkpoint, and opens the sink that the options name.
std::shared_ptr<Sink> open_sink(const DeliveryOptions& options,
                                const std::vector<Segment>& unpublished);

}  // namespace dirwatch
