#include "sys/background.h"
#include "watch/until/condition.h"
#include "watch/until/line_reader.h"

namespace dirwatch {
namespace {

/// Every PATH has had a selected file with a line that matches. The event loop only gathers the
/// names that events and scans bring, and a job reads them, one round at a time.
class Line final : public Condition {
 public:
  explicit Line(const Parts& parts)
      : Condition(parts), reader_(std::make_shared<LineReader>(core_.kernel, options_)) {
    core_.line_reader = std::bind_front(&Line::note, this);
  }

  bool lacks_baseline() const override { return options_.skips_old_lines && rounds_ == 0; }

 private:
  void note(const FileRef& file, bool was_written) {
    const Root& root = file.directory.root;
    if (result_.lines.contains(root.id)) return;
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
    next_check_ = job_.running() ? kNever : revisit_at_;
    return rounds_ < rounds_needed_ ? Answer::Pending : Answer::No;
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
    for (const LineReader::Visit& it : result.absent) absent_.try_emplace({it.root, it.path}, it);
    for (const auto& [root, line] : result.lines) {
      if (!result_.lines.contains(root)) core_.listener.on_line(line);
    }
    if (result_.runaway.empty() && !result.runaway.empty()) {
      core_.listener.on_warning(sys::formatted(
          "the pattern '{}' takes too long on a line of {}, which counts as no match",
          options_.line.value().text(), result.runaway));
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
    if (result_.lines.contains(root.id)) return true;
    if (!is_scanned(root)) return false;
    if (root.top.error != 0) return lacks_sight(root.path, root.top.error);
    if (const auto found = result_.near_misses.find(root.id); found != result_.near_misses.end()) {
      return lacks(found->second.subject, found->second.reason);
    }
    return lacks(root.path, rounds_ < rounds_needed_   ? "is still being read"
                            : options_.skips_old_lines ? "has no new line that matches"
                                                       : "has no line that matches");
  }

  const std::shared_ptr<LineReader> reader_;
  sys::Background<LineReader::Result> job_;
  LineReader::Result result_;
  std::vector<LineReader::Visit> visits_;  ///< For the next round, in the order of their news.
  std::map<std::pair<uint64_t, std::string>, size_t> indices_;
  std::map<std::pair<uint64_t, std::string>, LineReader::Visit> absent_;
  Instant revisit_at_;
  uint64_t rounds_ = 0;
  uint64_t rounds_needed_ = 1;  ///< Before the answer may be no.
};

}  // namespace

std::unique_ptr<Condition> make_line(const Condition::Parts& parts) {
  return std::make_unique<Line>(parts);
}

}  // namespace dirwatch
