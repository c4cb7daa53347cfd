#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/clock.h"

namespace dirwatch {

enum class RecordStyle : uint8_t { Text, Json, Csv };
enum class LabelStyle : uint8_t { Counter, Date };

struct RecordOptions {
  RecordStyle style = RecordStyle::Text;
  std::string format = "%p";
  std::string terminator = "\n";
  std::optional<std::string> time_format{};
  bool nanoseconds = false;
};

struct BatchOptions {
  /// A batch for a command is kept in memory, and so is closed at this many events.
  static constexpr uint64_t kLargestForCommand = 1'000'000;

  std::optional<uint64_t> count{};
  std::optional<Duration> duration{};
  LabelStyle label = LabelStyle::Counter;

  bool enabled() const { return count || duration; }
};

/// Paths are absolute, and empty when not given.
struct DeliveryOptions {
  RecordOptions records{};
  bool prints_records = true;
  bool prints_markers = false;
  std::string output_file{};
  BatchOptions batches{};

  std::vector<std::string> exec{};
  std::vector<std::string> exec_batch{};
  uint64_t jobs = 1;
  uint64_t retries = 0;
  Duration retry_delay = 1s;
  std::optional<Duration> exec_timeout{};
  std::string move_done{};
  std::string move_failed{};
  std::string output_dir{};
  std::optional<std::string> output_name{};

  std::optional<uint64_t> count{};
  std::string state_file{};
  bool scan_only = false;

  bool keeps_state() const { return !state_file.empty(); }
  bool works_per_file() const { return !exec.empty() || !output_dir.empty(); }
  bool rolls_output() const { return !output_file.empty() && batches.enabled(); }
  bool moves_files() const { return !move_done.empty() || !move_failed.empty(); }
  bool uses_stdout() const {
    return ((prints_records || prints_markers) && output_file.empty()) || !exec_batch.empty() ||
           (!exec.empty() && output_dir.empty());
  }
};

}  // namespace dirwatch
