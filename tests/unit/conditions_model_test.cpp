// A whole run waits for a condition while other processes work on a fake disk, between any two of
// its system calls. Then the disk comes to rest. The oracle looks only at the disk:
//  - If the run exits 0, the condition has held at some moment after the start.
//  - If it holds on the disk at rest, the run exits 0.
//  - With --pid the run ends by itself, and each exit 2 names what is lacking.
//  - It never exits 0 if a file or line of --unless came first, and gives up only if one has come.

#include <sys/mman.h>

#include <cstdlib>
#include <random>
#include <utility>

#include "checks.h"
#include "fake_kernel.h"
#include "fake_sink.h"
#include "run/run.h"

namespace dirwatch::test::waits {

using File = FakeDisk::Handle;

/// What the fake disk does not keep of a file. Times are the numbers of the disk's changes.
struct Inside {
  std::string text{};
  size_t hole = 0;  ///< NULs before the text, since it was truncated under its writer.
  size_t room = 0;  ///< The size that it was given before it was written.
  uint64_t born_at = 0;
  uint64_t written_at = 0;
  uint64_t changed_at = 0;  ///< By a write, a close or a rename.
  uint64_t matched_at = 0;  ///< When the latest matching line that it still has was begun.
  uint64_t failed_at =
      0;                 ///< When it got a line of --unless, if that came before any that matches.
  uint64_t line_at = 0;  ///< When its last line was begun.
  bool was_selected_at_start = false;
  std::set<std::string> selected_in{};  ///< The PATHs that have had it.
  bool listens = false;

  std::string bytes() const {
    std::string all = std::string(hole, '\0') + text;
    all.resize(std::max(all.size(), room));
    return all;
  }
};
using Insides = std::map<File, Inside>;

class FakeFile final : public OpenFile {
 public:
  FakeFile(FakeKernel& kernel, Insides& insides, File file)
      : kernel_(kernel), insides_(insides), file_(std::move(file)) {}

  sys::FileInfo info() override {
    kernel_.interfere();
    if (!file_) return {.error = ENOENT};
    sys::FileInfo info = file_->info();
    if (file_->parent == nullptr) info.links = 0;
    return info;
  }

  int64_t read(uint64_t offset, std::span<char> buffer) override {
    kernel_.interfere();
    if (!file_) return -EBADF;
    const std::string text = insides_[file_].bytes();
    if (offset > text.size()) return 0;
    return static_cast<int64_t>(
        text.copy(buffer.data(), buffer.size(), static_cast<size_t>(offset)));
  }

 private:
  FakeKernel& kernel_;
  Insides& insides_;
  File file_;
};

/// Gathers what is written to stderr while it exists.
class Transcript {
 public:
  Transcript() { ::dup2(file_.get(), STDERR_FILENO); }
  ~Transcript() { ::dup2(former_.get(), STDERR_FILENO); }

  std::string text() const {
    std::string text(sys::stat_fd(file_.get()).size, '\0');
    return ::pread(file_.get(), text.data(), text.size(), 0) < 0 ? "" : text;
  }

 private:
  sys::Fd former_{::dup(STDERR_FILENO)};
  sys::Fd file_{::memfd_create("stderr", 0)};
};

class Story {
 public:
  explicit Story(uint32_t seed) : random_(seed) {
    watch_.until = until_;
    config_.quiet = true;
    config_.delivery.prints_records = until_ == Until::Line;
    if (one_in(3)) config_.pid = 1;
    if (one_in(4)) watch_.poll = PollMode::Always;
    if (one_in(2)) watch_.poll_interval = 200ms;
    if (one_in(3)) disk_.queue_limit = 4 + below(20);
    if (one_in(8)) disk_.file_system = {.is_remote = true, .identity = FileSystem::Identity::None};
    kernel_->grants_leases = !one_in(4);

    config_.paths = {watch_.looks_at_files() && !one_in(4) ? "/in" : "/in/a.x"};
    if (one_in(3)) config_.paths.emplace_back(watch_.looks_at_files() ? "/two" : "/two/b.x");
    if (watch_.looks_at_files()) choose_files();
    if (one_in(4)) watch_.unless_files = {one_in(2) ? "/in/f.x" : "/out/f.x"};
    for (const std::string& path : watch_.unless_files) watch_.own_files.push_back({path});
    tell(
        "until {}, PATHs {} to {}, {} globs, pid {}, polls {} every {} ms, remote {}, leases {}, "
        "queue {}, only news {}, newer {}, min-age {}",
        static_cast<int>(until_), config_.paths.front(), config_.paths.back(), globs_.size(),
        config_.pid.has_value(), watch_.poll == PollMode::Always, watch_.poll_interval / 1ms,
        disk_.file_system.is_remote, kernel_->grants_leases, disk_.queue_limit, wants_news_,
        uses_newer_, watch_.stat_filter.min_age.has_value());
  }

  ~Story() {
    run_.reset();
    executor_->jobs.clear();
    kernel_->jobs.clear();
  }

  /// Empty if all is well, and otherwise the fault and the story.
  std::string play() {
    prepare_disk();
    const Transcript transcript;
    start();
    kernel_->interfere = [this] {
      if (changes_left_ > 0 && one_in(12)) change();
    };
    for (changes_left_ = below(25); changes_left_ > 0 && !outcome_;) {
      change();
      if (one_in(2)) pass(std::array<Duration, 4>{1ms, 30ms, 400ms, 3s}[below(4)]);
    }
    if (sees_no_writers() || one_in(2)) {
      while (!writers_.empty()) close(0);
    }
    tell("the disk is at rest");
    const bool must_succeed = holds(Proof::Required) && !may_give_up_;
    const bool must_give_up = !outcome_ && failed_since() != UINT64_MAX;
    if (config_.pid && !outcome_) {
      run_->lifecycle().on_process_end();
      executor_->wake();
    }
    pass(2 * kTimeout);
    const std::string fault = judge(must_succeed, must_give_up, transcript.text());
    return fault.empty() ? "" : fault + "\n" + story_ + transcript.text();
  }

  bool has_succeeded() const { return outcome_ && outcome_->status == ExitStatus::Done; }
  Until until() const { return until_; }
  /// "exists" or "has the line", if the run has given up at a file or a line of --unless.
  std::string_view sign() const { return sign_; }

 private:
  /// What is news is not sharp: a change just after the start may or may not be in the baseline.
  enum class Proof : bool { Allowed, Required };

  static constexpr Duration kTimeout = 3min;
  static constexpr Duration kMinAge = 5s;

  size_t below(size_t limit) { return random_() % limit; }
  bool one_in(size_t odds) { return below(odds) == 0; }
  Instant now() const { return Instant(disk_.now.time_since_epoch()); }
  bool sees_no_writers() const { return !kernel_->grants_leases || disk_.file_system.is_remote; }

  template <typename... Args>
  void tell(fmt::format_string<Args...> format, Args&&... args) {
    story_ += sys::formatted("{:6} ", (disk_.now - began_) / 1ms) +
              sys::formatted(format, std::forward<Args>(args)...) + '\n';
  }

  void choose_files() {
    globs_ = {"*.x"};
    if (config_.paths.front() == "/in" && one_in(3)) globs_.emplace_back("*.y");
    watch_.filter = std::make_shared<Filter>(FilterRules{.globs = globs_, .max_depth = UINT64_MAX});
    wants_news_ = until_ != Until::Empty && one_in(3);
    uses_newer_ = until_ != Until::Line && one_in(4);
    if (until_ == Until::Empty && one_in(3)) watch_.stat_filter.min_age = kMinAge;
    watch_.keeps_status = uses_newer_ || watch_.stat_filter.min_age;
    config_.initial_scan = !wants_news_;
    if (until_ != Until::Line) return;
    watch_.line = Pattern::regex("^[0-9]+ up$", false);
    if (one_in(2)) watch_.unless_lines = {Pattern::regex("^[0-9]+ fatal$", false)};
    watch_.skips_old_lines = wants_news_;
    config_.initial_scan = true;
    watch_.use_leases = false;
  }

  void prepare_disk() {
    for (const char* path : {"/in", "/in/d", "/two", "/out"}) disk_.make_directory(path);
    for (size_t count = below(12); count > 0; --count) change();
    // On a share, nothing tells an old file that is moved in from a new one.
    if (until_ == Until::Line && wants_news_ && disk_.file_system.is_remote) return make_all_new();
    if (sees_no_writers()) {
      while (!writers_.empty()) close(0);
    }
    // The stamp may have the very time of the files before it.
    const bool is_tied = one_in(2);
    if (uses_newer_ && is_tied) watch_.stat_filter.newer = disk_.find("/out")->birth;
    disk_.now += std::array<Duration, 3>{50ms, 10s, 30min}[below(3)];
    if (uses_newer_ && !is_tied) watch_.stat_filter.newer = disk_.now;
  }

  void make_all_new() {
    while (!writers_.empty()) close(0);
    for (const File& file : disk_.below("/")) {
      if (file->type == FileType::File) disk_.remove_all(file->path());
    }
  }

  void start() {
    tell("start");
    started_at_ = ++clock_;
    for (auto& [file, inside] : insides_) inside.selected_in.clear();
    config_.timeout = kTimeout;
    observe();
    kernel_->on_open_file = [this](const std::string& path) {
      kernel_->interfere();
      return std::make_unique<FakeFile>(*kernel_, insides_, disk_.find(path));
    };
    kernel_->on_connect = [this](const std::string& path) {
      const File file = disk_.find(path);
      return !file ? ENOENT : insides_[file].listens ? 0 : ECONNREFUSED;
    };
    run_.emplace(config_,
                 Environment{.executor = executor_,
                             .new_kernel = [this] { return kernel_; },
                             .open_sink = [this](const std::vector<Segment>&) { return sink_; }},
                 now());
    kernel_->has_inotify = watch_.uses_inotify();
  }

  /// Like the event loop, it steps the run only when something that the run asked for has come.
  void pass(Duration time) {
    const Instant end = now() + time;
    for (int turns = 0; !outcome_; ++turns) {
      REQUIRE_MESSAGE(turns < 200'000, "the run never goes to sleep\n", story_);
      const bool has_events = run_->awaits_events() && kernel_->has_inotify && !disk_.queue.empty();
      const bool is_woken =
          std::exchange(executor_->woken, false) | std::exchange(kernel_->woken, false);
      if (is_woken || has_events || run_->next_step() <= now()) {
        outcome_ = run_->step(now(), has_events);
        note_establishment();
      } else if (!kernel_->jobs.empty()) {
        const std::function<void()> job = std::move(kernel_->jobs.front());
        kernel_->jobs.pop_front();
        job();
      } else if (!executor_->run_one()) {
        if (now() >= end) return;
        disk_.now += std::min({run_->next_step(), end, now() + next_heartbeat()}) - now();
        observe();
        keep_writing();
      }
    }
  }

  void note_establishment() {
    const Watcher& watcher = run_->pipeline().watcher();
    if (established_at_ != UINT64_MAX || watcher.stopped() || !watcher.established()) return;
    tell("established");
    established_at_ = ++clock_;
    for (const std::string& path : config_.paths) {
      for (const File& file : selected(path)) insides_[file].was_selected_at_start = true;
    }
  }

  // Where no lease shows a writer, dirwatch goes by quiet, and promises nothing of a writer that
  // pauses for longer. So there the writers keep writing.
  Duration next_heartbeat() const {
    return sees_no_writers() && !writers_.empty() ? 90ms : kTimeout;
  }

  void keep_writing() {
    if (!sees_no_writers() || disk_.now < last_heartbeat_ + 90ms) return;
    last_heartbeat_ = disk_.now;
    for (const File& file : writers_) append(file, "beat\n");
    observe();
  }

  // What other processes do.

  std::string any_name() {
    constexpr std::array kPlaces = {"/in/", "/in/", "/in/", "/in/d/", "/two/", "/two/", "/out/"};
    constexpr std::array kNames = {"a.x", "a.x", "b.x", "b.x", "c.y", "e.tmp"};
    const std::string place = kPlaces[below(kPlaces.size())];
    return place + kNames[below(kNames.size())];
  }

  void change() {
    if (changes_left_ > 0) --changes_left_;
    ++clock_;
    const std::string path = any_name();
    const size_t what = below(12);
    const File file = disk_.find(path);
    if (!watch_.unless_files.empty() && one_in(30)) {
      make_unless_file();
    } else if (what < 4 && disk_.find(sys::parent_of(path))) {
      // A close does not say whether another writer remains, and only a lease could.
      const bool is_taken = file && file->writers > 0 && sees_no_writers();
      if (!is_taken) until_ == Until::Listening ? serve(path, file) : open(path);
    } else if (what < 6 && !writers_.empty()) {
      write(writers_[below(writers_.size())]);
    } else if (what < 7 && !writers_.empty()) {
      close(below(writers_.size()));
    } else if (what < 9 && file) {
      tell("remove {}", path);
      disk_.remove_all(path);
    } else if (what < 10 && file) {
      rename(path, any_name());
    } else if (what < 11 && file) {
      tell("chmod {}", path);
      disk_.change_mode(path);
      insides_[file].changed_at = clock_;
    } else if (one_in(3)) {
      const std::string place = std::array{"/in/d", "/two", "/in"}[below(3)];
      const std::string away = "/out/" + std::string(sys::base_name(place));
      disk_.find(place) ? rename(place, away) : rename(away, place);
    }
    observe();
  }

  void make_unless_file() {
    const std::string& path = watch_.unless_files.front();
    if (!disk_.find(sys::parent_of(path))) return;
    tell("make {}, which is the file of --unless", path);
    disk_.close(disk_.open(path));
  }

  /// The run makes no call between this and the change that has made its condition hold. So for all
  /// that it can tell, this came first.
  void fail_at_last_moment() {
    if (!watch_.unless_lines.empty() && config_.paths.front() == "/in" && disk_.find("/in")) {
      tell("write a fatal line to /in/errors.x");
      const File file = disk_.open("/in/errors.x");
      insides_[file] = {.born_at = clock_, .selected_in = {"/in"}};
      append(file, "0 fatal\n");
      disk_.close(file);
    } else if (!watch_.unless_files.empty()) {
      make_unless_file();
    }
  }

  void open(const std::string& path) {
    tell("open {}", path);
    const File file = writers_.emplace_back(disk_.open(path));
    Inside& inside = insides_.try_emplace(file, Inside{.born_at = clock_}).first->second;
    inside.text.clear();
    inside.matched_at = inside.failed_at = 0;
    inside.changed_at = clock_;
    inside.hole = 0;
    inside.room = until_ == Until::Line && one_in(2) ? (one_in(4) ? 20 : 1000) : 0;
    if (inside.room > 0) disk_.write(file, inside.room);
    observe();
    if (one_in(4)) return;
    write(file);
    if (!one_in(3)) close(writers_.size() - 1);
  }

  /// As logrotate's copytruncate does. The writer goes on at its old offset.
  void truncate(const File& file) {
    tell("truncate {}", file->parent ? file->path() : "a deleted file");
    Inside& inside = insides_[file];
    inside.hole += std::exchange(inside.text, {}).size();
    inside.room = 0;
    inside.matched_at = inside.failed_at = 0;
    disk_.write(file, 0);
  }

  /// The numbers keep two texts apart, as the times in a log do. A line may come in two parts, of
  /// which the second can look like a whole line that matches.
  void write(const File& file) {
    if (until_ == Until::Line && one_in(8)) truncate(file);
    const std::string& text = insides_[file].text;
    const bool is_up = one_in(3);
    const char* otherwise = !watch_.unless_lines.empty() && one_in(3) ? "fatal" : "down";
    const std::string line = text.ends_with("not ")  ? "1 up\n"
                             : text.ends_with(" up") ? (is_up ? "\n" : "side down\n")
                             : one_in(3)
                                 ? sys::formatted("{} {}", clock_, one_in(3) ? "not " : "up")
                                 : sys::formatted("{} {}\n", clock_, is_up ? "up" : otherwise);
    tell("write '{}' to {}", sys::printable(line), file->parent ? file->path() : "a deleted file");
    append(file, line);
    observe();
  }

  void append(const File& file, const std::string& bytes) {
    Inside& inside = insides_[file];
    if (inside.text.empty() || inside.text.ends_with('\n')) inside.line_at = clock_;
    inside.text += bytes;
    if (inside.text.ends_with(" up\n") && !inside.text.ends_with("not 1 up\n"))
      inside.matched_at = inside.line_at;
    if (inside.text.ends_with(" fatal\n") && inside.matched_at == 0 && inside.failed_at == 0) {
      inside.failed_at = clock_;
    }
    inside.written_at = inside.changed_at = clock_;
    disk_.write(file, inside.bytes().size());
  }

  void close(size_t index) {
    const File file = writers_[index];
    tell("close {}", file->parent ? file->path() : "a deleted file");
    writers_.erase(writers_.begin() + static_cast<std::ptrdiff_t>(index));
    insides_[file].changed_at = ++clock_;
    disk_.close(file);
    observe();
  }

  void serve(const std::string& path, const File& socket) {
    if (!socket) {
      tell("bind {}", path);
      return disk_.link(path, FileType::Other);
    }
    insides_[socket].listens = !one_in(4);
    tell("{} on {}", insides_[socket].listens ? "listen" : "die", path);
  }

  void rename(const std::string& from, const std::string& to) {
    const File moved = disk_.find(from);
    if (!moved || from == to || !disk_.find(sys::parent_of(to)) ||
        (moved->type == FileType::Directory && disk_.find(to))) {
      return;
    }
    // A rename into place is a writer's word that its file is whole. If dirwatch has neither a
    // lease nor the events of the earlier writes, no program could tell that it is not.
    const auto has_it = [&](const std::string& path) {
      return std::ranges::count(selected(path), moved) > 0;
    };
    if (until_ == Until::Ready && moved->writers > 0 && sees_no_writers() &&
        std::ranges::none_of(config_.paths, has_it)) {
      return;
    }
    tell("rename {} to {}", from, to);
    disk_.rename(from, to);
    insides_[moved].changed_at = clock_;
    for (const File& file : disk_.below(to)) insides_[file].changed_at = clock_;
  }

  // The oracle.

  /// A file with the very time of --newer may count if it has changed since the start, which
  /// dirwatch need not have seen. `with_doubtful` includes those.
  std::vector<File> selected(const std::string& path, bool with_doubtful = true) {
    const File top = disk_.find(path);
    std::vector<File> files =
        top && top->type == FileType::File ? std::vector{top} : disk_.below(path);
    std::erase_if(files, [&](const File& file) {
      const StatFilter& filter = watch_.stat_filter;
      const bool is_doubtful =
          file->ctime == filter.newer && insides_[file].changed_at > started_at_;
      return file->type != FileType::File ||
             std::ranges::count(watch_.unless_files, file->path()) ||
             !(file->name.ends_with(".x") || (globs_.size() > 1 && file->name.ends_with(".y"))) ||
             (filter.newer && file->ctime <= *filter.newer && !(is_doubtful && with_doubtful));
    });
    return files;
  }

  bool is_ready(Proof proof) {
    std::set<char> extensions;
    for (const std::string& path : config_.paths) {
      bool has_file = false;
      for (const File& file : selected(path, proof == Proof::Required)) {
        if (file->writers > 0) return false;
      }
      for (const File& file : selected(path, proof == Proof::Allowed)) {
        if (file->writers > 0) continue;
        const Inside& inside = insides_[file];
        if (wants_news_ && (proof == Proof::Required ? inside.written_at <= established_at_
                                                     : inside.changed_at <= started_at_)) {
          continue;
        }
        has_file = true;
        extensions.insert(file->name.back());
      }
      if (!has_file) return false;
    }
    return extensions.size() == globs_.size();
  }

  /// A log may be rotated away before its last lines are read, so those count too.
  bool has_line(const std::string& path, Proof proof) {
    const auto has_match = [&](const Inside& it) {
      if (!wants_news_) return it.matched_at > 0;
      if (proof == Proof::Allowed) return it.matched_at > started_at_;
      return it.matched_at > established_at_ &&
             (it.was_selected_at_start || it.born_at > established_at_);
    };
    const std::vector<File> files = selected(path);
    if (proof == Proof::Required) {
      return std::ranges::any_of(files, [&](const File& it) { return has_match(insides_[it]); });
    }
    for (const File& file : files) insides_[file].selected_in.insert(path);
    for (const auto& [file, inside] : insides_) {
      if (inside.selected_in.contains(path) && has_match(inside)) paths_with_line_.insert(path);
    }
    return paths_with_line_.contains(path);
  }

  bool holds_for(const std::string& path, Proof proof) {
    const File top = disk_.find(path);
    switch (until_) {
      case Until::Exists: return top != nullptr;
      case Until::Gone: return top == nullptr;
      case Until::Listening: return top && insides_[top].listens;
      case Until::Line: return has_line(path, proof);
      default:
        // A file that is too young now will not stay so.
        return top &&
               std::ranges::all_of(selected(path, proof == Proof::Required), [&](const File& file) {
                 return proof == Proof::Allowed && watch_.stat_filter.min_age &&
                        file->ctime > disk_.now - kMinAge;
               });
    }
  }

  bool holds(Proof proof) {
    if (until_ == Until::Ready) return is_ready(proof);
    const auto is_met = [&](const std::string& path) { return holds_for(path, proof); };
    return std::ranges::count_if(config_.paths, is_met) == std::ssize(config_.paths);
  }

  /// The files that are a sign of failure just now.
  std::set<File> signs(Proof proof) {
    std::set<File> files;
    const std::optional<WallTime> newer = watch_.stat_filter.newer;
    for (const std::string& path : watch_.unless_files) {
      const File file = disk_.find(path);
      if (!file || (newer && file->ctime < *newer)) continue;
      if (file->ctime != newer || proof == Proof::Allowed) files.insert(file);
    }
    for (const auto& [file, inside] : insides_) {
      if (!mentions(inside.text, " fatal\n") || inside.selected_in.empty()) continue;
      const auto has_it = [this, wanted = file](const std::string& path) {
        return std::ranges::count(selected(path), wanted) > 0;
      };
      const bool is_news = inside.failed_at > established_at_ &&
                           (inside.was_selected_at_start || inside.born_at > established_at_);
      if (proof == Proof::Allowed || ((wants_news_ ? is_news : inside.failed_at > 0) &&
                                      std::ranges::any_of(config_.paths, has_it))) {
        files.insert(file);
      }
    }
    return files;
  }

  /// Since when a sign has been there without a break, and under one name. A run cannot be asked to
  /// find one that has come and gone between two of its looks.
  uint64_t failed_since() const {
    uint64_t since = UINT64_MAX;
    for (const auto& [path, time] : signs_since_) since = std::min(since, time);
    return since;
  }

  void observe() {
    if (started_at_ == 0 || outcome_) return;
    if (holds(Proof::Allowed) && held_at_ == UINT64_MAX) {
      held_at_ = clock_;
      if (run_ && one_in(2)) fail_at_last_moment();
    }
    may_give_up_ = may_give_up_ || !signs(Proof::Allowed).empty();
    std::map<std::string, uint64_t> since;
    for (const File& file : signs(Proof::Required)) {
      since[file->path()] = signs_since_.try_emplace(file->path(), clock_).first->second;
    }
    signs_since_ = std::move(since);
  }

  std::string judge(bool must_succeed, bool must_give_up, const std::string& said) {
    if (!outcome_) return "the run has not ended";
    if (mentions(said, "giving up: /")) {
      sign_ = mentions(said, " fatal\n") ? "has the line" : "exists";
      if (outcome_->status != ExitStatus::Timeout) return "it has given up, but not with status 2";
      return may_give_up_ ? "" : "it has given up, though no sign of failure has come";
    }
    if (has_succeeded()) {
      if (held_at_ == UINT64_MAX) return "it has passed, though the condition never held";
      if (failed_since() <= held_at_) return "it has passed, though the failure came first";
      const size_t lines = until_ == Until::Line ? config_.paths.size() : 0;
      const bool has_lines = sys::split(sink_->text, '\n').size() == lines + 1;
      return has_lines ? "" : "it has printed " + sink_->text;
    }
    if (must_give_up) return "it has overlooked a sign of failure";
    if (must_succeed) return "it has failed, though the condition holds";
    if (outcome_->status != ExitStatus::Timeout) return "the exit status is not 2";
    const size_t line = said.rfind(config_.pid ? "process 1 has ended: " : "timed out after 3m: ");
    if (line == std::string::npos) return "it has ended for another reason";
    const std::string_view lack = std::string_view(said).substr(line);
    return mentions(lack, "; /") || mentions(lack, "; -g") ? "" : "it does not say what is lacking";
  }

  std::mt19937 random_;
  const Until until_ = std::array{Until::Ready, Until::Ready,    Until::Ready, Until::Empty,
                                  Until::Empty, Until::Line,     Until::Line,  Until::Exists,
                                  Until::Gone,  Until::Listening}[below(10)];
  const std::shared_ptr<FakeKernel> kernel_ = std::make_shared<FakeKernel>();
  FakeDisk& disk_ = kernel_->disk;
  const WallTime began_ = disk_.now;
  const std::shared_ptr<JobQueue> executor_ = std::make_shared<JobQueue>();
  const std::shared_ptr<FakeSink> sink_ = std::make_shared<FakeSink>();
  Config config_;
  WatchOptions& watch_ = config_.watch;
  std::vector<std::string> globs_;
  bool wants_news_ = false;
  bool uses_newer_ = false;

  Insides insides_;
  std::vector<File> writers_;
  WallTime last_heartbeat_;
  size_t changes_left_ = 0;
  uint64_t clock_ = 0;
  uint64_t started_at_ = 0;
  uint64_t established_at_ = UINT64_MAX;
  std::set<std::string> paths_with_line_;
  uint64_t held_at_ = UINT64_MAX;  ///< For the first time.
  std::map<std::string, uint64_t> signs_since_;
  bool may_give_up_ = false;
  std::string_view sign_;
  std::string story_;

  std::optional<Run> run_;
  std::optional<Outcome> outcome_;
};

TEST_CASE("a wait passes only if its condition has held, and always if it comes to hold") {
  const char* wanted = std::getenv("DIRWATCH_SCENARIOS");
  const unsigned long seeds = wanted != nullptr ? std::stoul(wanted) : 2000;
  std::set<std::pair<Until, bool>> endings;
  std::set<std::string_view> signs;
  int faults = 0;
  for (uint32_t seed = 0; seed < seeds && faults < 5; ++seed) {
    Story story(seed);
    const std::string fault = story.play();
    CHECK_MESSAGE(fault.empty(), "seed ", seed, ": ", fault);
    faults += fault.empty() ? 0 : 1;
    endings.emplace(story.until(), story.has_succeeded());
    signs.insert(story.sign());
  }
  // Each of the six conditions has both passed and failed, and each kind of sign has ended a run.
  if (seeds < 1000 || faults > 0) return;
  CHECK(endings.size() == 12);
  CHECK(signs.size() == 3);
}

}  // namespace dirwatch::test::waits
