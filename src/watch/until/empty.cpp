#include <algorithm>

#include "watch/until/condition.h"

namespace dirwatch {
namespace {

/// No PATH has a selected file, finished or not.
class Empty final : public Condition {
 public:
  using Condition::Condition;

 private:
  /// A poll misses a file that is moved to a directory which it has already listed. So where there
  /// are polls, one more of them has to agree.
  Answer check() override {
    if (polling_since_ && parts_.scanner.polled_up_to() < *polling_since_) return Answer::Pending;
    const bool has_polled = std::exchange(polling_since_, std::nullopt).has_value();
    if (!holds()) return Answer::No;
    if (has_polled || parts_.polls.empty() || options_.scan_only) return Answer::Yes;
    polling_since_ = context_.now;
    parts_.scanner.restart_polls(context_.now);
    return Answer::Pending;
  }

  bool is_met(Root& root) override {
    return is_scanned(root) &&
           !any_directory(root.top, [&](Directory& directory) { return !is_empty(directory); });
  }

  bool is_empty(Directory& directory) {
    if (!is_in_sight(directory)) return lacks_sight(directory.shown_path(), directory.error);
    cost_ += directory.held;
    if (const std::optional<Obstacle> held = parts_.pending.obstacle_in(directory)) {
      return lacks(held->subject, held->reason);
    }
    // An entry that is current and was never announced is too small or too old to be selected. One
    // that is held here is too young.
    const auto file = std::ranges::find_if(directory.files, [&](const FileEntry& entry) {
      ++cost_;
      const std::string_view name = directory.files.name(entry);
      return entry.type != FileType::Directory &&
             (entry.announced || (!entry.current && entry.stamp.known())) &&
             !is_passed_over(directory.files.status_of(entry).ctime) &&
             parts_.pending.find(directory, name) == nullptr &&
             !parts_.reporter.is_companion(directory, name);
    });
    return file == directory.files.end() || lacks(directory.path(*file), "is still there");
  }

  std::optional<Instant> polling_since_;
};

}  // namespace

std::unique_ptr<Condition> make_empty(const Condition::Parts& parts) {
  return std::make_unique<Empty>(parts);
}

}  // namespace dirwatch
