#include "sys/background.h"
#include "watch/until/condition.h"
#include "watch/until/line_reader.h"

namespace dirwatch {
namespace {

/// Every PATH has had a selected file with a line that matches. The event loop only gathers the
/// names that events and scans bring, and a job reads them, one round at a time.
class Line final : public Condition {
 public:
  Line(Core& core, Scanner& scanner)
      : Condition(core, scanner), reader_(std::make_shared<LineReader>(core_.kernel, options_)) {
    core_.line_reader = std::bind_front(&Line::note, this);
  }

  bool lacks_baseline() const override { return options_.skips_old_lines && rounds_ == 0; }
  std::string_view sign_of_failure() const override { return result_.failure; }

 private:
  /// When each PATH has its line, a line of --unless may have come earlier, in a file of which no
  /// event or poll has told yet. So all news is gathered and read once more.
  enum class Stage : uint8_t { Searching, Gathering, Rereading };

  bool fears_failure() const { return !options_.unless_lines.empty(); }

  void note(const FileRef& file, bool was_written) {
    const Root& root = file.directory.root;
    if (result_.lines.contains(root.id) && !fears_failure()) return;
    const auto [index, is_new] = indices_.try_emplace({root.id, file.path}, visits_.size());
    if (is_new) {
      visits_.push_back({root.id, file.path,
                         options_.follows_links ? sys::Follow::Yes : root.follow(),
                         file.directory.file_system});
    }
    visits_[index->second].was_written |= was_written;
  }

  Answer check() override {
    if (std::optional<LineReader::Result> result = job_.take()) take(std::move(*result));
    next_check_ = kNever;
    if (!result_.failure.empty()) return Answer::No;
    if (fears_failure()) advance_stage();
    if (holds()) return Answer::Yes;
    // A poll may take long to come round to a file, and a write through mmap sends no event.
    const bool revisits = core_.now >= revisit_at_;
    if (!job_.running() && (revisits || !visits_.empty())) {
      if (revisits) revisit_at_ = core_.now + options_.time_between_looks();
      if (revisits) visit_absent_files();
      indices_.clear();
      job_.start(core_.kernel,
                 [reader = reader_, visits = std::exchange(visits_, {}), revisits]() mutable {
                   return reader->read(std::move(visits), revisits);
                 });
    }
    if (!job_.running()) next_check_ = revisit_at_;
    return rounds_ < rounds_needed_ || stage_ == Stage::Gathering ? Answer::Pending : Answer::No;
  }

  void advance_stage() {
    const auto has_line = [&](const auto& root) { return result_.lines.contains(root.first); };
    if (!std::ranges::all_of(core_.tree.roots(), has_line)) {
      stage_ = Stage::Searching;
    } else if (stage_ == Stage::Searching) {
      stage_ = Stage::Gathering;
      gathering_since_ = core_.now;
      scanner_.restart_polls(core_.now);
    }
    const bool has_polled =
        core_.polls.empty() || options_.scan_only || scanner_.polled_up_to() >= gathering_since_;
    if (stage_ == Stage::Gathering && has_polled &&
        core_.queue.look([&] { return core_.queue.is_drained(); })) {
      stage_ = Stage::Rereading;
      forget();
    }
  }

  /// A file's directory can be away just when it is read. The scan after its return finds the file
  /// unchanged, and so does not bring it again. So it is looked for as long as the tree has it.
  void visit_absent_files() {
    for (auto& [name, visit] : std::exchange(absent_, {})) {
      const auto has_it = [name = sys::base_name(name.second)](Directory* it) {
        return it->files.find(name) != nullptr;
      };
      if (std::ranges::any_of(core_.tree.directories_of(visit.path), has_it)) {
        visits_.push_back(std::move(visit));
      }
    }
  }

  void take(LineReader::Result result) {
    ++rounds_;
    absent_.merge(result.absent);
    for (const auto& [root, line] : result.lines) {
      if (!result_.lines.contains(root) && result.failure.empty()) core_.listener.on_line(line);
    }
    result_ = std::move(result);
  }

  void forget() override {
    rounds_needed_ = rounds_ + (job_.running() ? 2 : 1);
    revisit_at_ = {};
  }

  /// A line that has been seen stays seen, whatever has happened since.
  bool is_in_step() override { return true; }

  bool is_met(Root& root) override {
    if (result_.lines.contains(root.id)) {
      const bool is_in_doubt =
          stage_ == Stage::Gathering || (stage_ == Stage::Rereading && rounds_ < rounds_needed_);
      return !is_in_doubt || lacks(root.path, "is still being read");
    }
    if (!is_scanned(root)) return false;
    if (root.top.error != 0) return lacks_sight(root.path, root.top.error);
    const auto miss = result_.near_misses.lower_bound({root.id, ""});
    if (miss != result_.near_misses.end() && miss->first.first == root.id) {
      const auto& [visit, lack] = miss->second;
      return lacks(visit.path, lack);
    }
    return lacks(root.path, rounds_ < rounds_needed_   ? "is still being read"
                            : options_.skips_old_lines ? "has no new line that matches"
                                                       : "has no line that matches");
  }

  const std::shared_ptr<LineReader> reader_;
  sys::Background<LineReader::Result> job_;
  LineReader::Result result_;
  std::vector<LineReader::Visit> visits_;  ///< For the next round, in the order of their news.
  std::map<LineReader::Name, size_t> indices_;
  std::map<LineReader::Name, LineReader::Visit> absent_;
  Instant revisit_at_;
  Stage stage_ = Stage::Searching;
  Instant gathering_since_;
  uint64_t rounds_ = 0;
  uint64_t rounds_needed_ = 1;  ///< Before the answer may be no.
};

}  // namespace

std::unique_ptr<Condition> make_line(Core& core, Scanner& scanner) {
  return std::make_unique<Line>(core, scanner);
}

}  // namespace dirwatch
