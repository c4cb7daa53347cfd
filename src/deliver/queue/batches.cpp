#include "deliver/queue/batches.h"

#include <charconv>

#include "model/own_names.h"
#include "sys/calendar.h"
#include "sys/directory.h"
#include "sys/text.h"

namespace dirwatch {

Batch Batches::join(Instant now) {
  if (!options_.enabled()) return nullptr;
  expire(now);
  if (!open_) {
    open_ = make();
    if (options_.duration) closes_at_ = now + *options_.duration;
  }
  Batch batch = open_;
  if (++size_ == options_.count) close();
  return batch;
}

Batch Batches::make() {
  const auto named = [&listener = listener_](std::string label) {
    return Batch(new std::string(std::move(label)), [&listener](const std::string* it) {
      listener.on_batch_end(*it);
      delete it;
    });
  };
  if (options_.label == LabelStyle::Counter) {
    return named(sys::formatted("{:06}", ++last_number_));
  }
  // Labels must differ and sort, even within one millisecond or when the clock steps back.
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  last_date_ = std::max<WallTime>(now, last_date_ + 1ms);
  return named(sys::formatted("{}_{:03}",
                              sys::format_time(last_date_, "%Y_%m_%d_%H_%M_%S", sys::Zone::Utc),
                              Duration(nanosecond_part(last_date_)) / 1ms));
}

void Batches::expire(Instant now) {
  if (now >= closes_at_) close();
}

void Batches::close() {
  open_.reset();
  size_ = 0;
  closes_at_ = kNever;
}

uint64_t highest_label(const std::string& directory, std::string_view prefix,
                       std::string_view suffix) {
  constexpr size_t kLongestCounter = 18;
  uint64_t highest = 0;
  for (const std::string& name : sys::names_in(directory)) {
    const std::string_view label = label_in(name, prefix, suffix);
    if (label.size() > kLongestCounter || label.find('_') != std::string_view::npos) continue;
    uint64_t number = 0;
    std::from_chars(label.data(), label.data() + label.size(), number);
    highest = std::max(highest, number);
  }
  return highest;
}

}  // namespace dirwatch
