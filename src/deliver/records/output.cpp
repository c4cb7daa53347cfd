#include "deliver/records/output.h"

#include "deliver/records/rolled_sink.h"
#include "deliver/records/stream_sink.h"

namespace dirwatch {
namespace {

constexpr size_t kMaxPending = 8192;
constexpr uint64_t kMaxUnwritten = uint64_t{256} * 1024;
/// Each costs two descriptors until the next checkpoint.
constexpr size_t kMaxCompleteFiles = 64;

}  // namespace

Output::Output(const DeliveryOptions& options, const PathCounts& counts, std::shared_ptr<Sink> sink,
               Acknowledge acknowledge)
    : options_(options),
      sink_(std::move(sink)),
      acknowledge_(std::move(acknowledge)),
      formatter_(options.records, counts, sink_->is_terminal()) {}

void Output::take(Receipt&& receipt) {
  const bool is_done = receipt.outcome == Receipt::Outcome::Done;
  if (is_done && options_.prints_records) {
    print(receipt.batch, [&](std::string& out) { formatter_.append(out, receipt); });
  }
  if (written_ == printed_) {
    acknowledge_(receipt);
    return;
  }
  pending_.push_back({printed_, std::move(receipt)});
  if (is_done) ++unacknowledged_;
}

void Output::end_scan(const std::string& batch) {
  if (options_.prints_markers)
    print(batch, [&](std::string& out) { formatter_.append_marker(out); });
}

void Output::end_batch(const std::string& batch) {
  if (options_.rolls_output()) pieces_.push_back({Piece::Kind::BatchEnd, batch});
}

void Output::print(const std::string& batch, const std::function<void(std::string&)>& append) {
  if (pieces_.empty() || pieces_.back().kind != Piece::Kind::Records ||
      (options_.rolls_output() && pieces_.back().batch != batch)) {
    pieces_.push_back({Piece::Kind::Records, batch});
  }
  std::string& records = pieces_.back().records;
  const size_t before = records.size();
  append(records);
  printed_ += records.size() - before;
}

void Output::flush() {
  try {
    for (; !is_flushed() && complete_files_ < kMaxCompleteFiles; pieces_.pop_front()) {
      Piece& piece = pieces_.front();
      if (piece.kind == Piece::Kind::Reopen) {
        sink_->reopen();
      } else if (piece.kind == Piece::Kind::BatchEnd) {
        sink_->end_batch(piece.batch);
        ++complete_files_;
      } else {
        const size_t size = sink_->write(piece.records, piece.batch);
        written_ += size;
        acknowledge_written();
        if (!piece.records.erase(0, size).empty()) break;
      }
    }
  } catch (const sys::Error&) {
    abandon();
    throw;
  }
}

void Output::acknowledge_written() {
  for (; !pending_.empty() && pending_.front().after <= written_; pending_.pop_front()) {
    if (pending_.front().receipt.outcome == Receipt::Outcome::Done) --unacknowledged_;
    acknowledge_(pending_.front().receipt);
  }
}

bool Output::has_room() const {
  return !is_abandoned_ && pending_.size() < kMaxPending && printed_ - written_ < kMaxUnwritten;
}

std::shared_ptr<Sink> open_sink(const DeliveryOptions& options,
                                const std::vector<Segment>& unpublished) {
  RolledSink::recover(unpublished);
  if (options.rolls_output()) return std::make_shared<RolledSink>(options);
  return std::make_shared<StreamSink>(options.output_file, options.records.terminator);
}

}  // namespace dirwatch
