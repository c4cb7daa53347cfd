#include "deliver/records/output.h"

#include <algorithm>
#include <utility>

namespace dirwatch {
namespace {

constexpr size_t kMaxPending = 8192;
constexpr uint64_t kMaxUnwritten = uint64_t{256} * 1024;
/// Each costs two descriptors until the next checkpoint.
constexpr size_t kMaxCompleteFiles = 64;

}  // namespace

Output::Output(const DeliveryOptions& options, const PathCounts& counts, std::shared_ptr<Sink> sink,
               std::shared_ptr<sys::Executor> executor, Acknowledge acknowledge)
    : options_(options),
      sink_(std::move(sink)),
      executor_(std::move(executor)),
      acknowledge_(std::move(acknowledge)),
      formatter_(options.records, counts, sink_->is_terminal()) {}

void Output::take(Receipt&& receipt) {
  const bool is_done = receipt.outcome == Receipt::Outcome::Done;
  if (is_done) ++taken_;
  if (!receipt.plan.empty()) {
    print(receipt.batch, [&](std::string& out) { out += receipt.plan; });
  } else if (is_done && options_.prints_records) {
    print(receipt.batch, [&](std::string& out) { formatter_.append(out, receipt); });
  }
  if (received_ != printed_) {
    pending_.push_back({printed_, taken_, receipt.change.time,
                        acknowledge_ ? std::make_unique<Receipt>(std::move(receipt)) : nullptr});
    return;
  }
  delivered_ = taken_;
  if (acknowledge_) acknowledge_(std::move(receipt));
}

void Output::take_line(std::string_view line) {
  if (options_.prints_records)
    print({}, [&](std::string& out) { formatter_.append_line(out, line); });
}

void Output::end_scan(const std::string& batch) {
  if (options_.prints_markers) {
    print(batch, [&](std::string& out) { formatter_.append_marker(out); });
  }
}

void Output::end_batch(const std::string& batch) {
  if (options_.rolls_output()) pieces_.push_back({Piece::Kind::BatchEnd, batch});
}

void Output::print(const std::string& batch, const std::function<void(std::string&)>& append) {
  if (pieces_.empty() || pieces_.back().kind != Piece::Kind::Records ||
      (options_.rolls_output() && pieces_.back().batch != batch)) {
    pieces_.push_back({Piece::Kind::Records, batch, std::exchange(spare_, {})});
  }
  std::string& records = pieces_.back().records;
  const size_t before = records.size();
  append(records);
  printed_ += records.size() - before;
}

void Output::reopen() {
  if (sink_->may_block()) pieces_.push_back({Piece::Kind::Reopen});
}

Output::Writing Output::write(Sink& sink, Writing writing) {
  try {
    for (; !writing.rest.empty() && writing.complete_files < kMaxCompleteFiles;
         writing.rest.pop_front()) {
      Piece& piece = writing.rest.front();
      if (piece.kind == Piece::Kind::Reopen) {
        sink.reopen();
      } else if (piece.kind == Piece::Kind::BatchEnd) {
        sink.end_batch(piece.batch);
        ++writing.complete_files;
      } else {
        const size_t size = sink.write(piece.records, piece.batch);
        writing.written += size;
        if (!piece.records.erase(0, size).empty()) break;
        writing.spare.swap(piece.records);
      }
    }
  } catch (const std::exception& error) {
    writing.error = std::current_exception();
    writing.is_broken = dynamic_cast<const sys::Shortage*>(&error) == nullptr;
  }
  return writing;
}

void Output::collect() {
  if (std::optional<Writing> writing = job_.take()) {
    take_in(std::move(*writing));
  } else if (!sink_->may_block() && !is_abandoned_ && (!pieces_.empty() || received_ < written_)) {
    take_in(write(*sink_, {std::exchange(pieces_, {}), 0}));
  }
}

bool Output::has_work() const {
  return is_writing() && !is_busy() && complete_files_ < kMaxCompleteFiles;
}

void Output::start() {
  if (!has_work()) return;
  job_.start(executor_, [sink = sink_,
                         writing = Writing{std::exchange(pieces_, {}), complete_files_}]() mutable {
    return write(*sink, std::move(writing));
  });
}

void Output::take_in(Writing writing) {
  pieces_.splice(pieces_.begin(), writing.rest);
  complete_files_ = writing.complete_files;
  written_ += writing.written;
  if (writing.spare.capacity() > spare_.capacity()) spare_.swap(writing.spare);
  // Commands may write to the same pipe. Their bytes make this too low for a while, never too high.
  const Sink::Backlog backlog =
      acknowledge_ && !options_.dry_run ? sink_->backlog() : Sink::Backlog();
  received_ = std::max(received_, written_ - std::min(written_, backlog.bytes));
  has_reader_ = backlog.has_reader;
  for (; !pending_.empty() && pending_.front().after <= received_; pending_.pop_front()) {
    delivered_ = pending_.front().delivered;
    if (acknowledge_) acknowledge_(std::move(*pending_.front().receipt));
  }
  if (writing.is_broken) abandon();
  if (writing.error) std::rethrow_exception(writing.error);
}

std::optional<WallTime> Output::oldest_unacknowledged() const {
  const auto first = std::ranges::find(pending_, delivered_ + 1, &Pending::delivered);
  return first == pending_.end() ? std::nullopt : std::optional(first->seen);
}

bool Output::has_room() const {
  return !is_abandoned_ && pending_.size() < kMaxPending && printed_ - written_ < kMaxUnwritten;
}

}  // namespace dirwatch
