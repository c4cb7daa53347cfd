#include "model/open_files.h"

#include <algorithm>

#include "sys/path.h"

namespace dirwatch {

void OpenFiles::attach(std::weak_ptr<sys::Executor> kernel, std::function<void(Events&)> read) {
  const std::lock_guard lock(mutex_);
  kernel_ = std::move(kernel);
  read_ = std::move(read);
  waiting_.clear();
  counts_.clear();
  prefixes_.clear();
}

void OpenFiles::note_watch(int wd, std::string prefix) {
  const std::lock_guard lock(mutex_);
  prefixes_.emplace(wd, std::move(prefix));
}

void OpenFiles::take_events(Events& events) {
  const std::lock_guard lock(mutex_);
  read();
  std::ranges::move(waiting_, std::back_inserter(events));
  waiting_.clear();
}

bool OpenFiles::has_events() const {
  const std::lock_guard lock(mutex_);
  return !waiting_.empty();
}

void OpenFiles::catch_up() {
  const std::lock_guard lock(mutex_);
  const size_t before = waiting_.size();
  read();
  sys::drop_past_capacity(waiting_, before);
  if (const auto kernel = kernel_.lock(); kernel && before == 0 && !waiting_.empty())
    kernel->wake();
}

void OpenFiles::assume_open(int wd, std::string_view name, bool just_arrived) {
  const std::lock_guard lock(mutex_);
  int& opens = counts_[{std::string(name), wd}];
  opens = just_arrived ? opens + 1 : INT32_MAX / 2;
}

bool OpenFiles::is_open(std::string_view path) const {
  const std::lock_guard lock(mutex_);
  const std::string name(sys::base_name(path));
  const std::string prefix(sys::directory_prefix(path));
  return std::any_of(counts_.lower_bound({name, 0}), counts_.upper_bound({name, INT32_MAX}),
                     [&](const auto& it) {
                       return prefixes_.contains({it.first.second, prefix});
                     });
}

void OpenFiles::read() {
  Events events;
  if (const auto kernel = kernel_.lock()) read_(events);
  for (sys::InotifyEvent& event : events) {
    if ((event.mask & IN_ISDIR) == 0) count(event);
    if ((event.mask & kMask) == 0) waiting_.push_back(std::move(event));
  }
}

/// An overflow may lose a close. The count stays as it is then, since that only costs a wait, and
/// it ends with the file's name.
void OpenFiles::count(const sys::InotifyEvent& event) {
  const int wd = event.wd;
  if ((event.mask & IN_IGNORED) != 0) {
    prefixes_.erase(prefixes_.lower_bound({wd, ""}), prefixes_.lower_bound({wd + 1, ""}));
    std::erase_if(counts_, [wd](const auto& it) { return it.first.second == wd; });
  }
  if ((event.mask & (IN_OPEN | IN_CLOSE | IN_CREATE | IN_DELETE | IN_MOVE)) == 0) return;
  const auto entry = counts_.try_emplace({event.name, wd}).first;
  int& opens = entry->second;
  if ((event.mask & IN_MOVED_FROM) != 0 && opens > 0) moving_ = {event.cookie, opens};
  if ((event.mask & IN_OPEN) != 0) {
    ++opens;
  } else if ((event.mask & IN_CLOSE) != 0) {
    --opens;
  } else {
    opens = (event.mask & IN_MOVED_TO) != 0 && event.cookie == moving_.first ? moving_.second : 0;
  }
  if (opens <= 0) counts_.erase(entry);
}

}  // namespace dirwatch
