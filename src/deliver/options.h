#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/change.h"
#include "model/filter.h"
#include "model/stat_filter.h"
#include "sys/clock.h"
#include "sys/process.h"

namespace dirwatch {

enum class RecordStyle : uint8_t { Text, Json, Csv, Long };
enum class LabelStyle : uint8_t { Counter, Date };

enum class Flow : uint8_t {
  Open,
  Flush,  ///< No more events will come, so no batch waits to be filled.
  Hold,   ///< No command starts.
  Close,  ///< The run is ending. No command starts, but for one last batch.
};

struct RecordOptions {
  RecordStyle style = RecordStyle::Text;
  std::string format = "%p";
  std::string terminator = "\n";
  std::optional<std::string> time_format{};
  bool nanoseconds = false;
  std::map<std::string, std::string, std::less<>> typed_paths{};  ///< For -l: as each was typed.
  bool allows_colour = true;
  bool shows_access = false;   ///< For -e attrib.
  bool shows_authors = false;  ///< For --who.
  bool shows_dates = false;    ///< For -l: even on a terminal, and for today.
};

struct BatchOptions {
  /// A batch for a command is kept in memory, and so is closed at this many events.
  static constexpr uint64_t kLargestForCommand = 1'000'000;

  std::optional<uint64_t> count{};
  std::optional<Duration> duration{};
  LabelStyle label = LabelStyle::Counter;

  bool enabled() const { return count || duration; }
  uint64_t largest() const { return count.value_or(kLargestForCommand); }
};

/// What makes several files one piece of work.
struct SetOptions {
  std::vector<std::string> with{};     ///< Templates for the companions that a file waits for.
  std::vector<std::string> without{};  ///< Templates for the names that hold a file back.
  bool folders = false;                ///< Each directory directly in a PATH is one unit.
  Duration settle = 5s;                ///< How long nothing in a folder must have changed.
  std::shared_ptr<const Filter> filter = std::make_shared<Filter>();  ///< The watcher's.

  bool enabled() const { return folders || !with.empty() || !without.empty(); }
};

/// What --dev changes about a command that is started afresh for each batch.
struct EditLoopOptions {
  bool lets_finish = false;  ///< A batch waits for the command, and does not end it.
  bool takes_enter = false;
  bool tells_of_runs = false;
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
  std::optional<std::string> move_name{};
  bool delete_done = false;
  bool prune = false;
  std::optional<Duration> settle{};  ///< Empty for the default waits.
  std::vector<int> retry_on{};
  bool shared = false;
  bool restart = false;
  bool dry_run = false;
  SetOptions sets{};
  std::string output_dir{};
  std::optional<std::string> output_name{};

  std::optional<uint64_t> count{};
  std::string state_file{};
  bool stores_each = false;  ///< Each delivery is stored before the next begins.
  bool scan_only = false;
  StatFilter stat_filter{};
  EventSet events = kAdded;
  bool follows_links = false;
  /// A file that its command has removed is forgotten at once, and so gets no DELETED later.
  bool forgets_consumed = true;
  Duration debounce = 100ms;  ///< With no other rule, this long without an event closes a batch.
  sys::StopRule stop{};
  EditLoopOptions edit_loop{};
  bool tells_health = false;  ///< There is a control socket to ask.

  /// When a batch for a command has waited long enough, given the times of its first and last
  /// event.
  Instant batch_closes_at(Instant first, Instant last) const {
    if (batches.enabled()) return batches.duration ? first + *batches.duration : kNever;
    // Events that keep coming can hold it open only so long.
    return std::min(last + debounce, first + std::max<Duration>(5s, 10 * debounce));
  }
  bool keeps_state() const { return !state_file.empty(); }
  bool works_per_file() const { return !exec.empty() || !output_dir.empty(); }
  bool rolls_output() const { return !output_file.empty() && batches.enabled(); }
  bool moves_files() const { return !move_done.empty() || !move_failed.empty(); }
  bool consumes_files() const { return !move_done.empty() || delete_done; }
  bool takes_files() const { return moves_files() || delete_done; }
  /// Whether anything is done to a file but to print its record.
  bool acts() const { return works_per_file() || !exec_batch.empty() || takes_files(); }
  bool has_work() const { return acts() || sets.enabled(); }
  bool uses_stdout() const {
    return ((prints_records || prints_markers) && output_file.empty()) || !exec_batch.empty() ||
           (!exec.empty() && output_dir.empty());
  }
};

}  // namespace dirwatch
