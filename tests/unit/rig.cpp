#include "rig.h"

#include <stdexcept>
#include <utility>

namespace dirwatch::test {

WatchOptions Rig::everything() {
  WatchOptions options{.filter = std::make_shared<Filter>(FilterRules{.max_depth = UINT64_MAX})};
  options.events.add(kRemoved);
  return options;
}

Rig::Rig(const WatchOptions& options) : watcher(options, kernel, *this) {
  disk.make_directory("/w");
  disk.make_directory(kPath);
  watcher.add(kPath, ScanMode::Report);
}

Rig::Rig(const WatchOptions& options, Rig& earlier, const std::vector<std::string>& paths)
    : kernel(earlier.kernel), state(earlier.state), watcher(options, kernel, *this) {
  kernel->jobs.clear();
  disk.remove_watch(disk.find("/")->wd);
  for (const FakeDisk::Handle& node : disk.below("/")) disk.remove_watch(node->wd);
  disk.queue.clear();
  for (const std::string& path : paths) watcher.add(path, ScanMode::Report);
}

Rig::~Rig() {
  kernel->jobs.clear();  // They own the kernel.
}

void Rig::start(ScanMode mode) {
  watcher.start([mode](const std::string&) { return mode; });
}

bool Rig::turn() {
  const bool has_events = watcher.awaits_events() && !disk.queue.empty();
  if (std::exchange(kernel->woken, false) || has_events || watcher.next_step() <= now()) {
    watcher.step(now(), has_events);
  } else if (!kernel->jobs.empty()) {
    const std::function<void()> job = std::move(kernel->jobs.front());
    kernel->jobs.pop_front();
    job();
  } else {
    return false;
  }
  return true;
}

void Rig::run_for(Duration time) {
  constexpr int kMaxTurns = 100'000;
  const Instant end = now() + time;
  for (int turns = 0; turns < kMaxTurns; ++turns) {
    if (turn()) continue;
    if (now() >= end) return;
    sleep(std::min(watcher.next_step(), end) - now());
  }
  throw std::logic_error("the watcher never goes to sleep");
}

std::vector<std::string> Rig::take() {
  std::vector<std::string> lines;
  for (const Change& event : std::exchange(events, {})) {
    lines.push_back(sys::formatted("{} {}", name_of(event.kind), event.below()));
  }
  return lines;
}

void Rig::on_change(Entry&& entry) {
  if (entry.is_work()) observe(entry.change);
  save(entry.change);
  entry.is_work() ? events.push_back(std::move(entry.change))
                  : unreported.push_back(std::move(entry));
}

void Rig::save(const Change& change) {
  if (kRemoved.has(change.kind)) {
    state.erase(change.path);
  } else {
    state[change.path] = change;
  }
}

Recall Rig::recaller() {
  return [this](const std::string& root, const auto& visit) {
    for (const auto& [path, file] : state) {
      if (sys::is_within(path, root)) visit({path, file.type, file.stamp});
    }
  };
}

std::unique_ptr<Rig> restarted(std::unique_ptr<Rig> earlier, const WatchOptions& options,
                               const std::vector<std::string>& paths) {
  earlier->sleep(earlier->disk.file_system.mtime_step());
  const auto interfere = std::exchange(earlier->kernel->interfere, [] {});
  auto rig = std::make_unique<Rig>(options, *earlier, paths);
  rig->observe = earlier->observe;
  earlier.reset();
  rig->disk.queue.clear();
  rig->kernel->interfere = interfere;
  rig->start();
  return rig;
}

}  // namespace dirwatch::test
