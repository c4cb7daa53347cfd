#include <algorithm>

#include "watch/until/condition.h"

namespace dirwatch {
namespace {

/// In the largest unit of which there are two: "90s", "5h".
std::string age_text(WallTime time, WallTime now) {
  const std::chrono::seconds age(std::max<int64_t>(epoch_seconds(now) - epoch_seconds(time), 0));
  using Unit = std::pair<std::chrono::seconds, char>;
  for (const auto& [unit, name] : {Unit{24h, 'd'}, Unit{1h, 'h'}, Unit{1min, 'm'}}) {
    if (age >= 2 * unit) return sys::formatted("{}{}", age / unit, name);
  }
  return sys::formatted("{}s", age.count());
}

/// No PATH has a selected file, finished or not.
class Empty final : public Condition {
 public:
  using Condition::Condition;

 private:
  /// A poll misses a file that is moved to a directory which it has already listed. So where there
  /// are polls, one more of them has to agree.
  Answer check() override {
    if (polling_since_ && scanner_.polled_up_to() < *polling_since_) return Answer::Pending;
    const bool has_polled = std::exchange(polling_since_, std::nullopt).has_value();
    if (!holds()) return Answer::No;
    if (has_polled || core_.polls.empty() || options_.scan_only) return Answer::Yes;
    polling_since_ = core_.now;
    scanner_.restart_polls(core_.now);
    return Answer::Pending;
  }

  bool is_met(Root& root) override {
    if (!is_scanned(root)) return false;
    return !any_directory(root.top, [&](Directory& directory) {
      if (!is_in_sight(directory)) return !lacks_sight(directory.shown_path(), directory.error);
      if (is_empty(directory)) return false;
      const Obstacle oldest = shortfall_.lacking < limit_ ? describe_files(root) : Obstacle{};
      return !lacks(oldest.subject, oldest.reason);
    });
  }

  bool is_empty(Directory& directory) {
    cost_ += directory.held;
    return !directory.obstacle(core_.now) &&
           std::ranges::none_of(directory.files, [&](const FileEntry& entry) {
             ++cost_;
             return counts(directory, entry);
           });
  }

  /// An entry that is current and was never announced is too small or too old to be selected. A
  /// file that is held is judged by its hold instead.
  bool counts(Directory& directory, const FileEntry& entry) const {
    const std::string_view name = directory.files.name(entry);
    return entry.type != FileType::Directory &&
           (entry.standing.is_announced() ||
            (!entry.standing.is_current() && entry.stamp.known())) &&
           !is_passed_over(directory, entry) && directory.hold(name) == nullptr &&
           !core_.reporter.is_companion(directory, name);
  }

  /// Names the oldest file of a PATH that is not empty, with its age and the number of files. Age
  /// goes by the mtime, or by the ctime where --min-age does.
  Obstacle describe_files(Root& root) {
    const StatFilter& filter = options_.stat_filter;
    const WallTime now = core_.kernel->wall_time();
    Obstacle oldest{root.path, "is not empty"};
    WallTime oldest_time = WallTime::max();
    size_t count = 0;
    const auto note = [&](Obstacle file, const Stamp& stamp, WallTime ctime) {
      const WallTime time = filter.min_age ? ctime : stamp.known() ? stamp.mtime : now;
      if (count++ > 0 && time >= oldest_time) return;
      oldest = std::move(file);
      oldest_time = time;
    };
    any_directory(root.top, [&](Directory& directory) {
      if (!is_in_sight(directory)) return false;
      // A single scan holds no file that it leaves, but knows why it has left one.
      const std::optional<Obstacle> left = directory.obstacle(core_.now);
      for (const FileEntry& entry : directory.files) {
        if (!counts(directory, entry)) continue;
        const Obstacle file{directory.path(entry), "is still there"};
        note(left && left->subject == file.subject ? *left : file, entry.stamp,
             directory.files.status_of(entry).ctime);
      }
      for (const auto& [name, file] : directory.holds) {
        const Hold& hold = file.hold;
        const WallTime ctime = hold.seen.ctime == WallTime{} ? now : hold.seen.ctime;
        if (filter.youth(ctime, now) > 0s) continue;
        note(file.obstacle(), hold.seen.stamp, ctime);
      }
      if (left && count == 0) oldest = *left;
      return false;
    });
    if (count == 0) return oldest;
    oldest.reason += sys::formatted(
        " ({}, {} old)", count == 1 ? "1 file" : sys::formatted("the oldest of {} files", count),
        age_text(oldest_time, now));
    return oldest;
  }

  std::optional<Instant> polling_since_;
};

}  // namespace

std::unique_ptr<Condition> make_empty(Core& core, Scanner& scanner) {
  return std::make_unique<Empty>(core, scanner);
}

}  // namespace dirwatch
