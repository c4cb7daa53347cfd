// The watcher's model for --follow. Links are made, swapped and removed among the other changes, in
// the PATH, beside it and on a share. The judge is what `find -L` would list.

#include <algorithm>
#include <cstdlib>
#include <random>
#include <utility>

#include "checks.h"
#include "rig.h"

namespace dirwatch::test {
namespace {

class LinkScenario {
 public:
  explicit LinkScenario(uint32_t seed) : random_(seed) {
    options_.follows_links = options_.keeps_state = true;
    options_.directories = one_in(5);
    options_.tracks_renames = one_in(2);
    if (one_in(8)) options_.settle = 300ms;
    if (one_in(8)) options_.poll = PollMode::Always;
    disk_.make_directory("/w/out");
    if (one_in(3)) {
      disk_.make_directory(tops_.emplace_back("/w/share"));
      disk_.find("/w/share")->starts_share = true;
    }
    kernel_.grants_leases = !one_in(4);
    if (one_in(3)) disk_.queue_limit = 4 + random_() % 30;
    if (one_in(10)) disk_.watch_limit = 2 + random_() % 4;
    tell("dirs {}, renames {}, settle {}, poll {}, leases {}, queue {}, watches {}",
         options_.directories, options_.tracks_renames, options_.settle > 0s,
         options_.poll == PollMode::Always, kernel_.grants_leases, disk_.queue_limit,
         disk_.watch_limit);
  }

  /// Returns the promise that was broken and the story of it; empty if none was.
  std::string play() {
    try {
      stir();
      // Without a lease, a file that an exchange makes look unclosed is held for five minutes.
      rig_->run_for(kernel_.grants_leases ? 30s : 6min);
      check_end();
      check_that_writes_are_heard();
      return {};
    } catch (const std::exception& error) {
      return story_ + error.what();
    }
  }

 private:
  using Handle = FakeDisk::Handle;

  bool one_in(size_t odds) { return random_() % odds == 0; }

  template <typename Item>
  Item pick(const std::vector<Item>& items) {
    return items[random_() % items.size()];
  }

  void stir() {
    for (size_t count = random_() % 30; count > 0; --count) act();
    const size_t calm = size_t{8} << random_() % 7;
    kernel_.interfere = [this, calm] {
      if (actions_left_ > 0 && one_in(calm)) act();
    };
    const bool restarts = one_in(3);
    rig_->observe = [this](const Change& event) { check(event); };
    restart();
    for (actions_left_ = 10 + random_() % 120; actions_left_ > 0;) {
      for (size_t count = 1 + random_() % 6; count > 0 && actions_left_ > 0; --count) act();
      if (one_in(rig_->is_stalled ? 2 : 10)) rig_->is_stalled = !rig_->is_stalled;
      for (size_t count = random_() % 8; count > 0; --count) rig_->turn();
      if (one_in(3)) rig_->run_for(1ms * (1U << random_() % 13));
      if (restarts && one_in(12)) restart();
    }
    rig_->is_stalled = false;
    while (!open_.empty()) close(0);
  }

  void restart() {
    tell("start");
    rig_ = restarted(std::move(rig_), options_, {Rig::kPath});
  }

  void act() {
    actions_left_ -= std::min<size_t>(actions_left_, 1);
    rig_->sleep(100us * (random_() % 30));
    const std::string path = random_path();
    const Handle node = disk_.find(path);
    const size_t choice = random_() % 24;
    if (choice < 6 && (!node || (node->type == FileType::File && node->writers == 0))) {
      tell("open {}", path);
      open_.push_back(disk_.open(path));
      if (choice < 5) disk_.write(open_.back(), ++last_size_);
      if (choice < 4) close(open_.size() - 1);
    } else if (choice >= 6 && choice < 8 && !open_.empty()) {
      close(random_() % open_.size());
    } else if (choice >= 8 && choice < 11 && !node) {
      tell("mkdir {}", path);
      disk_.make_directory(path);
    } else if (choice >= 11 && choice < 17 && (!node || node->type != FileType::Directory)) {
      link(path);
    } else if (choice >= 17 && choice < 19 && node) {
      tell("remove {}", path);
      disk_.remove_all(path);
    } else if (choice == 19 && node) {
      tell("chmod {}", path);
      disk_.change_mode(path);
    } else if (choice >= 20 && node) {
      move(path, random_path());
    }
    note_arrivals();
  }

  std::string random_path() {
    std::vector<Handle> directories = disk_.below("/w");
    std::erase_if(directories, [](const Handle& it) { return it->type != FileType::Directory; });
    const std::string directory = pick(directories)->path();
    return sys::join(directory, std::string(1, "abc"[random_() % 3]));
  }

  /// A name that is taken is swapped, as by `ln -sfn` or by a rename.
  void link(const std::string& path) {
    // More than a few links can make too many paths, which has a test of its own.
    if (std::ranges::count(disk_.below("/w"), FileType::Symlink, &FakeDisk::Node::type) > 5) return;
    std::string target = one_in(8) ? pick(tops_) : random_path();
    if (one_in(4)) target = pick<std::string>({"a", "b/c", "..", "../a", "../../b", "."});
    if (one_in(8)) target += "/a";
    tell("link {} to {}", path, target);
    if (disk_.find(path) && one_in(2)) disk_.remove_all(path);
    const std::string first = disk_.find(path) ? path + ".new" : path;
    disk_.symlink(first, target);
    if (one_in(6)) disk_.set_mtime(first, disk_.now - 2h);
    if (first != path) disk_.rename(first, path);
  }

  /// Each write gives a size of its own, so that no version looks like another, even on the share.
  void close(size_t position) {
    const Handle file = open_[position];
    open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(position));
    tell("close {}", file->path());
    disk_.write(file, ++last_size_);
    disk_.close(file);
    finished_.insert(last_size_);
    note_arrivals();
  }

  void move(const std::string& from, const std::string& to) {
    const Handle source = disk_.find(from);
    const Handle target = disk_.find(to);
    if (sys::is_within(from, to) || sys::is_within(to, from) ||
        source->is_on_share() != disk_.find(sys::parent_of(to))->is_on_share()) {
      return;
    }
    const auto is_directory = [](const Handle& it) { return it->type == FileType::Directory; };
    if (!target ||
        (is_directory(source) == is_directory(target) && target->children.empty() && !one_in(4))) {
      tell("rename {} {}", from, to);
      disk_.rename(from, to);
    } else {
      tell("exchange {} {}", from, to);
      disk_.exchange(from, to);
    }
  }

  /// Like find -L, it leaves out a directory that it is already in.
  void find(const std::string& path, std::vector<Handle>& above,
            std::map<std::string, Handle>& found) const {
    const Handle node = disk_.resolve(path, sys::Follow::Yes).first;
    if (!node || std::ranges::count(above, node) > 0) return;
    if (!above.empty() && (node->type == FileType::File || options_.directories))
      found[path] = node;
    above.push_back(node);
    for (const auto& [name, child] : node->children) find(sys::join(path, name), above, found);
    above.pop_back();
  }

  std::map<std::string, Handle> find() const {
    std::vector<Handle> above;
    std::map<std::string, Handle> found;
    find(Rig::kPath, above, found);
    return found;
  }

  /// A path is entitled to an event each time that it comes to lead to another version.
  void note_arrivals() {
    std::map<std::string, uint64_t> contents;
    for (const auto& [path, node] : find()) {
      const auto former = contents_.find(path);
      if (former == contents_.end() || former->second != node->content) ++arrivals_[path];
      contents[path] = node->content;
    }
    contents_ = std::move(contents);
  }

  void check(const Change& event) {
    const std::string& path = event.path;
    tell("    -> {} {} {} {} {}", name_of(event.kind), name_of(event.type), path,
         name_of(event.novelty), event.stamp.size);
    if (event.type == FileType::Symlink) throw sys::Error("{} was not followed", path);
    if (event.type == FileType::Directory && !options_.directories) return;
    if (kRemoved.has(event.kind)) {
      if (replay_.erase(path) == 0) throw sys::Error("{} was removed but never added", path);
      return;
    }
    const auto [known, is_new] = replay_.try_emplace(path);
    const bool is_repeat = !is_new && known->second.same_version(event.stamp);
    known->second = event.stamp;
    if (event.type == FileType::Directory || event.kind != EventKind::Existing) return;
    // Without a lease, a look takes an upload that stalls as finished.
    if (!kernel_.grants_leases || event.file_system.is_remote) return;
    if (--arrivals_[path] < 0 && is_repeat) throw sys::Error("{} was reported twice", path);
    if (!finished_.contains(static_cast<uint64_t>(event.stamp.size))) {
      throw sys::Error("{} was reported half-written", path);
    }
  }

  void check_end() {
    std::map<std::string, Stamp> replay = replay_;
    for (const auto& [path, node] : find()) {
      const auto reported = replay.extract(path);
      if (!reported) throw sys::Error("{} was missed", path);
      if (node->type == FileType::File &&
          !reported.mapped().same_version(Stamp::of(node->info()))) {
        throw sys::Error("the last version of {} was missed", path);
      }
    }
    if (!replay.empty()) throw sys::Error("the removal of {} was missed", replay.begin()->first);
    if (rig_->watcher.statistics().held_files > 0) throw sys::Error("a file is still held");
    if (disk_.watches() != rig_->watcher.statistics().kernel_watches)
      throw sys::Error("a watch is astray");
  }

  /// Once all is quiet, a write gives exactly one event on each path that leads to the file.
  void check_that_writes_are_heard() {
    tell("write all");
    rig_->events.clear();
    for (const Handle& node : disk_.below("/w")) {
      if (node->type != FileType::File) continue;
      disk_.put(node->path(), ++last_size_);
      finished_.insert(last_size_);
    }
    note_arrivals();
    rig_->run_for(30s);
    check_end();
    for (const auto& [path, node] : find()) {
      if (node->type == FileType::File &&
          std::ranges::count(rig_->events, path, &Change::path) != 1) {
        throw sys::Error("the write to {} did not give one event", path);
      }
    }
  }

  template <typename... Args>
  void tell(fmt::format_string<Args...> format, Args&&... args) {
    story_ += sys::vformatted(format, fmt::make_format_args(args...)) + '\n';
  }

  std::mt19937 random_;
  WatchOptions options_ = Rig::everything();
  std::unique_ptr<Rig> rig_ = std::make_unique<Rig>();
  FakeKernel& kernel_ = *rig_->kernel;
  FakeDisk& disk_ = rig_->disk;
  std::vector<std::string> tops_{Rig::kPath, "/w/out"};
  size_t actions_left_ = 0;
  uint64_t last_size_ = 0;
  std::vector<Handle> open_;
  std::string story_;

  std::set<uint64_t> finished_;  ///< The sizes that files had when they were closed.
  std::map<std::string, uint64_t> contents_;
  std::map<std::string, int> arrivals_;
  std::map<std::string, Stamp> replay_;
};

}  // namespace

TEST_CASE("whatever happens to links, replaying the events gives what find -L lists") {
  const char* wanted = std::getenv("DIRWATCH_SCENARIOS");
  const unsigned long seeds = wanted != nullptr ? std::stoul(wanted) : 500;
  const char* from = std::getenv("DIRWATCH_SEED");
  const auto first = static_cast<uint32_t>(from != nullptr ? std::stoul(from) : 0);
  for (uint32_t seed = first; seed < first + seeds; ++seed) {
    const std::string failure = LinkScenario(seed).play();
    REQUIRE_MESSAGE(failure.empty(), "seed ", seed, "\n", failure);
  }
}

}  // namespace dirwatch::test
