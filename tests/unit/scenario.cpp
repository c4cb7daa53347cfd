#include "scenario.h"

#include <algorithm>
#include <random>
#include <utility>

#include "rig.h"
#include "sys/error.h"

namespace dirwatch::test {
namespace {

using Handle = FakeDisk::Handle;
using Random = std::mt19937;

bool one_in(Random& random, size_t odds) {
  return random() % odds == 0;
}

WatchOptions random_options(Random& random) {
  WatchOptions options = Rig::everything();
  options.directories = one_in(random, 5);
  if (one_in(random, 8)) options.settle = 300ms;
  if (one_in(random, 8)) options.poll = PollMode::Always;
  if (one_in(random, 2) && options.poll == PollMode::Always) options.poll_interval = 100ms;
  options.tracks_renames = one_in(random, 2);
  options.keeps_state = true;
  return options;
}

class Scenario {
 public:
  explicit Scenario(uint32_t seed) : random_(seed), options_(random_options(random_)) {
    disk_.make_directory("/w/out");
    kernel_.grants_leases = !one_in(random_, 4);
    if (one_in(random_, 2)) disk_.queue_limit = 4 + random_() % 30;
    if (one_in(random_, 10)) disk_.watch_limit = 2 + random_() % 3;
    if (one_in(random_, 4)) disk_.file_system.mtimes = FileSystem::Mtimes::Seconds;
    if (one_in(random_, 12))
      disk_.file_system = {.is_remote = true, .mtimes = disk_.file_system.mtimes};
    if (one_in(random_, 3)) paths_.emplace_back("/w/two");
    if (one_in(random_, 6)) paths_.emplace_back("/w/in/a");
    std::ranges::shuffle(paths_, random_);
    restarts_ = one_in(random_, 3);
    tell(
        "dirs {}, settle {}, poll {}, renames {}, leases {}, queue {}, watches {}, step {} ms, "
        "remote {}",
        options_.directories, options_.settle > 0s, options_.poll == PollMode::Always,
        options_.tracks_renames, kernel_.grants_leases, disk_.queue_limit, disk_.watch_limit,
        disk_.file_system.mtime_step() / 1ms, disk_.file_system.is_remote);
    for (const std::string& path : paths_) tell("PATH {}", path);
  }

  std::string play() {
    try {
      stir();
      // An exchange, or a rename whose event merges with the one before, can put a finished file
      // in the place of an open one unseen. Without a lease, it is then held for five minutes.
      // So is an empty file that is made and closed while its directory is watched only for the
      // name of an inner PATH.
      const bool may_look_open = has_replaced_ || !std::ranges::all_of(paths_, is_top);
      const Duration longest_hold = kernel_.grants_leases || !may_look_open ? 40s : 6min;
      rig_->run_for(options_.poll == PollMode::Always ? 5s + 4 * options_.poll_interval
                                                      : longest_hold);
      check_end();
      return {};
    } catch (const std::exception& error) {
      return story_ + error.what();
    }
  }

 private:
  void stir() {
    for (size_t count = random_() % 20; count > 0; --count) act();
    const size_t calm = size_t{4} << random_() % 6;
    kernel_.interfere = [this, calm] {
      close_if_due();
      if (actions_left_ > 0 && one_in(random_, calm)) act();
    };
    rig_->observe = [this](const Change& event) { check(event); };
    restart();
    for (actions_left_ = 10 + random_() % 150; actions_left_ > 0;) {
      for (size_t count = 1 + random_() % 6; count > 0 && actions_left_ > 0; --count) act();
      if (one_in(random_, rig_->is_stalled ? 2 : 10)) rig_->is_stalled = !rig_->is_stalled;
      for (size_t count = random_() % 8; count > 0; --count) rig_->turn();
      if (one_in(random_, 3)) rig_->run_for(1ms * (1U << random_() % 13));
      if (restarts_ && one_in(random_, 12)) restart();
    }
    rig_->is_stalled = false;
    while (!open_.empty()) close();
    for (const std::string& path : std::set(paths_.begin(), paths_.end())) {
      if (!disk_.find(path)) make_directory(path);
    }
  }

  void restart() {
    tell("start");
    rig_ = restarted(std::move(rig_), options_, paths_);
  }

  void act() {
    actions_left_ -= std::min<size_t>(actions_left_, 1);
    rig_->sleep(100us * (random_() % 30));
    const std::string path = random_path();
    const Handle node = disk_.find(path);
    const bool is_writable = !is_top(path) && (!node || node->type == FileType::File);
    const size_t choice = random_() % 22;
    if (choice < 7 && is_writable && (!node || node->writers == 0)) {
      tell("open {}", path);
      open_.push_back(disk_.open(path));
      if (!node) note_birth(path);
      if (choice < 5) write(open_.back());
      if (choice < 4) close(open_.size() - 1);
    } else if (choice == 7 && !open_.empty()) {
      write(pick(open_));
    } else if (choice >= 8 && choice < 10 && !open_.empty()) {
      close(random_() % open_.size());
    } else if (choice >= 10 && choice < 13 && !node) {
      make_directory(path);
    } else if (choice == 13 && !node && is_writable) {
      tell("link {}", path);
      // The fake follows no symlink, so none may come to be a PATH.
      const bool is_nested = !std::ranges::all_of(paths_, is_top);
      const FileType type = one_in(random_, 2) || is_nested ? FileType::File : FileType::Symlink;
      disk_.link(path, one_in(random_, 3) ? FileType::Other : type);
      if (disk_.find(path)->type == FileType::Other) tell("  as a FIFO");
      note_birth(path);
      note_arrival(path);
    } else if (choice >= 14 && choice < 16 && node) {
      tell("remove {}", path);
      note_departure(path, false);
      disk_.remove_all(path);
    } else if (choice == 20 && node) {
      tell("chmod {}", path);
      disk_.change_mode(path, 0600 + random_() % 2);
    } else if (choice == 21 && !open_.empty()) {
      close_during_rename(pick(open_));
    } else if (choice >= 16 && node) {
      move(path, random_path());
    }
  }

  /// Whether it is a PATH that lies in no other. Those are always directories.
  static bool is_top(std::string_view path) { return path == Rig::kPath || path == "/w/two"; }

  std::string random_path() {
    for (const std::string& path : paths_) {
      if (is_top(path) && one_in(random_, disk_.find(path) ? 60 : 3)) return path;
    }
    std::vector<Handle> directories = disk_.below("/w");
    std::erase_if(directories, [](const Handle& it) { return it->type != FileType::Directory; });
    const std::string name(1, "abc"[random_() % 3]);
    return sys::join(pick(directories)->path(), name);
  }

  void make_directory(const std::string& path) {
    tell("mkdir {}", path);
    disk_.make_directory(path);
    note_birth(path);
  }

  void write(const Handle& file) {
    tell("write {}", file->path());
    disk_.write(file, file->size + 1);
  }

  void close(size_t position = 0) {
    const Handle file = open_[position];
    open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(position));
    tell("close {}", file->path());
    disk_.close(file);
    if (file->parent != nullptr) note_arrival(file->path());
  }

  /// Renames the directory of an open file, which is closed at one of the watcher's next looks.
  void close_during_rename(const Handle& file) {
    if (file->parent == nullptr || file->parent->parent == nullptr) return;
    const std::string directory = file->parent->path();
    if (directory == "/w/out") return;
    move(directory, random_path());
    closing_ = {file, 1 + random_() % 6};
  }

  void close_if_due() {
    auto& [file, looks] = closing_;
    if (looks == 0 || --looks > 0) return;
    const auto open = std::ranges::find(open_, file);
    if (open != open_.end()) close(static_cast<size_t>(open - open_.begin()));
  }

  void move(const std::string& from, const std::string& to) {
    const auto is_directory = [&](const std::string& path) {
      const Handle node = disk_.find(path);
      return node ? node->type == FileType::Directory : is_top(path);
    };
    if (sys::is_within(from, to) || sys::is_within(to, from)) return;
    const Handle target = disk_.find(to);
    const bool are_alike = is_directory(from) == is_directory(to);
    if (!are_alike && (is_top(to) || (target && is_top(from)))) return;
    note_departure(from, true);
    if (!target || (are_alike && target->children.empty() && !one_in(random_, 4))) {
      tell("rename {} {}", from, to);
      if (target) note_departure(to, false);
      has_replaced_ = has_replaced_ || (target && target->writers > 0);
      disk_.rename(from, to);
    } else {
      tell("exchange {} {}", from, to);
      has_replaced_ = true;
      note_departure(to, true);
      disk_.exchange(from, to);
      note_arrival(from);
    }
    note_arrival(to);
  }

  void note_departure(const std::string& path, bool is_rename) {
    std::vector<Handle> nodes = disk_.below(path);
    nodes.push_back(disk_.find(path));
    for (const Handle& node : nodes) {
      left_[node->path()].emplace_back(Stamp::of(node->info(), disk_.file_system), is_rename);
    }
  }

  void note_birth(const std::string& path) {
    ++births_[Stamp::of(disk_.find(path)->info(), disk_.file_system).identity];
  }

  /// A file that gets the inode of a deleted one, in the tick of that one's birth, has its
  /// identity. No look can tell that from a rename.
  bool was_vacated(const std::string& path) {
    return std::ranges::any_of(
        left_[path], [&](const auto& it) { return it.second || births_[it.first.identity] > 1; });
  }

  /// Each close or arrival entitles a file to one event.
  void note_arrival(const std::string& path) {
    std::vector<Handle> nodes = disk_.below(path);
    nodes.push_back(disk_.find(path));
    for (const Handle& node : nodes) {
      if (node->type == FileType::Directory) continue;
      ++arrivals_[node->path()];
      if (node->writers == 0)
        finished_.insert(version_of(Stamp::of(node->info(), disk_.file_system)));
    }
  }

  void check(const Change& event) {
    const std::string& path = event.path;
    tell("    -> {} {} {} {} {}", name_of(event.kind), name_of(event.type), path,
         name_of(event.novelty), event.from);
    const bool is_directory = event.type == FileType::Directory;
    if (is_directory && !options_.directories) return;
    if (kRemoved.has(event.kind)) {
      if (replay_.erase(path) == 0) throw sys::Error("{} was removed but never added", path);
      return;
    }
    check_novelty(event);
    auto& left = left_[path];
    const auto is_it = [&](const auto& it) { return !it.first.is_other_file(event.stamp); };
    left.erase(left.begin(), std::ranges::find_if(left, is_it));
    replay_[path] = event.stamp;
    history_[path].push_back(event.stamp);
    if (checks_content()) note_content(event);
    if (is_directory) return;
    // Without a lease, a look takes an upload that stalls as finished.
    const bool has_leases = kernel_.grants_leases && !disk_.file_system.is_remote;
    if (!has_leases && event.kind == EventKind::Existing && event.type == FileType::File &&
        !event.is_guess) {
      throw sys::Error("{} was not called a guess", path);
    }
    if (!has_leases && event.kind != EventKind::CloseWrite) return;
    if (--arrivals_[path] < 0) throw sys::Error("{} was reported twice", path);
    if (event.kind == EventKind::Existing && !finished_.contains(version_of(event.stamp))) {
      throw sys::Error("{} was reported half-written", path);
    }
  }

  /// A poll cannot see a rewrite that leaves the stamp alone, so it must not report too early.
  bool checks_content() const {
    return options_.poll == PollMode::Always && !disk_.file_system.is_remote;
  }

  /// The file is looked for wherever it is. Its directory can be moved away between any look and
  /// the report, and be back before the next poll, and no program that polls could know of that.
  void note_content(const Change& event) {
    for (const Handle& node : disk_.below("/w")) {
      if (Stamp::of(node->info()).identity == event.stamp.identity) {
        contents_[event.path] = node->content;
      }
    }
  }

  void check_novelty(const Change& event) {
    if (event.novelty == Novelty::Renamed) {
      const auto is_it = [&](const Stamp& it) { return !event.stamp.is_other_file(it); };
      if (event.type != FileType::Directory && std::ranges::none_of(history_[event.from], is_it)) {
        throw sys::Error("{} was never reported as {}", event.path, event.from);
      }
      return;
    }
    // A file is new under a known name if one that had the name before it was renamed away.
    const bool is_known = replay_.contains(event.path);
    const bool is_right =
        event.novelty == Novelty::Changed ? is_known : !is_known || was_vacated(event.path);
    if (!is_right) throw sys::Error("{} is not {}", event.path, name_of(event.novelty));
  }

  void check_end() {
    size_t directories = 0;
    std::vector<Handle> nodes;
    for (const std::string& path : paths_) {
      if (!is_top(path)) continue;
      ++directories;
      for (const Handle& node : disk_.below(path)) nodes.push_back(node);
    }
    for (const Handle& node : nodes) {
      const bool is_directory = node->type == FileType::Directory;
      directories += is_directory ? 1 : 0;
      if ((is_directory && !options_.directories) || node->type == FileType::Other) continue;
      const auto reported = replay_.extract(node->path());
      if (!reported) throw sys::Error("{} was missed", node->path());
      if (!is_directory &&
          !reported.mapped().same_version(Stamp::of(node->info(), disk_.file_system))) {
        throw sys::Error("the last version of {} was missed", node->path());
      }
      if (!is_directory && checks_content() && contents_[node->path()] != node->content) {
        throw sys::Error("the last write to {} was missed", node->path());
      }
    }
    if (rig_->watcher.statistics().available_paths != paths_.size())
      throw sys::Error("a PATH is not available");
    if (!replay_.empty()) throw sys::Error("the removal of {} was missed", replay_.begin()->first);
    if (rig_->watcher.statistics().held_files > 0) throw sys::Error("a file is still held");
    if (disk_.watches() > directories + 1) throw sys::Error("a watch was left behind");
  }

  static std::tuple<uint64_t, int64_t, WallTime> version_of(const Stamp& stamp) {
    return {stamp.identity, stamp.size, stamp.mtime};
  }

  Handle pick(const std::vector<Handle>& nodes) { return nodes[random_() % nodes.size()]; }

  template <typename... Args>
  void tell(fmt::format_string<Args...> format, Args&&... args) {
    story_ += sys::vformatted(format, fmt::make_format_args(args...)) + '\n';
  }

  Random random_;
  const WatchOptions options_;
  std::unique_ptr<Rig> rig_ = std::make_unique<Rig>(options_);
  FakeKernel& kernel_ = *rig_->kernel;
  FakeDisk& disk_ = rig_->disk;
  std::vector<std::string> paths_{Rig::kPath};
  bool restarts_ = false;
  bool has_replaced_ = false;
  size_t actions_left_ = 0;
  std::vector<Handle> open_;
  std::pair<Handle, size_t> closing_;  ///< A file that is closed after so many more looks.
  std::string story_;

  std::map<std::string, int> arrivals_;
  std::set<std::tuple<uint64_t, int64_t, WallTime>> finished_;
  /// The files that have left each name since its last report, and whether by a rename.
  std::map<std::string, std::vector<std::pair<Stamp, bool>>> left_;
  std::map<uint64_t, int> births_;  ///< By identity.
  std::map<std::string, Stamp> replay_;
  std::map<std::string, std::vector<Stamp>> history_;
  std::map<std::string, uint64_t> contents_;  ///< What a reader found when each was last reported.
};

}  // namespace

std::string play_scenario(uint32_t seed) {
  return Scenario(seed).play();
}

}  // namespace dirwatch::test
