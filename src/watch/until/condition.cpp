#include "watch/until/condition.h"

#include <algorithm>

#include "sys/error.h"

namespace dirwatch {

std::unique_ptr<Condition> Condition::make(Core& core, Scanner& scanner) {
  switch (core.options.until.value_or(Until::Ready)) {
    case Until::Exists:
    case Until::Gone: return std::make_unique<Condition>(core, scanner);
    case Until::Empty: return make_empty(core, scanner);
    case Until::Listening: return make_listening(core, scanner);
    case Until::Line: return make_line(core, scanner);
    case Until::Ready: break;
  }
  return make_ready(core, scanner);
}

/// A check may have to go through the whole tree. So that a busy tree does not keep a core at that,
/// a long check is followed by a pause of several times its length.
void Condition::step() {
  constexpr Duration kPausePerEntry = 2us;
  constexpr size_t kFreeEntries = 500;
  recheck();
  if (!is_due_ || core_.now < paused_until_ || !is_in_step()) return;
  is_due_ = false;
  cost_ = 0;
  answer_ = check();
  if (answer_ == Answer::Yes && !is_in_step()) {
    answer_ = Answer::Pending;
    is_due_ = true;
  }
  if (is_decided()) next_check_ = kNever;
  paused_until_ =
      core_.now + kPausePerEntry * static_cast<int64_t>(cost_ > kFreeEntries ? cost_ : 0);
}

void Condition::ask_finally() {
  is_final_ = true;
  if (answer_ == Answer::Yes) return;
  answer_ = Answer::Pending;
  is_due_ = true;
  next_check_ = kNever;
  forget();
}

Shortfall Condition::shortfall(size_t limit) {
  limit_ = limit;
  shortfall_ = {.paths = core_.tree.roots().size()};
  for (auto& [id, root] : core_.tree.roots()) {
    ++cost_;
    if (is_met(root)) ++shortfall_.paths_met;
  }
  return shortfall_;
}

bool Condition::is_met(Root& root) {
  if (options_.until != Until::Gone) return is_found(root);
  const bool is_gone = root.presence != Root::Presence::Unlocated && !root.location.is_dangling &&
                       sys::is_absent(root.location.error);
  return is_gone || (is_found(root) && lacks(root.path, "still exists"));
}

void Condition::check_again_soon(Duration longest) {
  retry_pause_ = std::min(std::max<Duration>(2 * retry_pause_, 5ms), longest);
  next_check_ = core_.now + retry_pause_;
}

bool Condition::is_found(const Root& root) {
  if (root.presence == Root::Presence::Unlocated) return lacks(root.path, "has not been looked at");
  // Some programs lock with a symlink that leads nowhere. That neither exists nor is gone.
  if (root.location.is_dangling) return lacks(root.path, "is a symlink that leads nowhere");
  return root.found() || lacks_sight(root.path, root.location.error);
}

bool Condition::is_scanned(const Root& root) {
  if (!is_found(root)) return false;
  if (root.location.is_special) return lacks(root.path, "is not a regular file or a directory");
  return root.presence != Root::Presence::Located || lacks(root.path, "is still being scanned");
}

bool Condition::lacks(const std::string& subject, std::string_view reason) {
  if (shortfall_.lacking++ < limit_) shortfall_.obstacles.push_back({subject, std::string(reason)});
  return false;
}

bool Condition::lacks_sight(const std::string& path, int error) {
  if (sys::is_absent(error)) return lacks(path, "does not exist");
  return lacks(path, error == 0 ? "cannot be seen" : "cannot be read: " + sys::describe(error));
}

bool Condition::any_directory(Directory& top, const std::function<bool(Directory&)>& is_so) {
  for (std::vector<Directory*> stack{&top}; !stack.empty(); ++cost_) {
    Directory& directory = *stack.back();
    stack.pop_back();
    if (is_so(directory)) return true;
    for (const auto& [name, child] : directory.children) stack.push_back(child.get());
  }
  return false;
}

bool Condition::is_passed_over(const Directory& directory, const FileEntry& entry) const {
  const StatFilter& filter = options_.stat_filter;
  const WallTime ctime = directory.files.status_of(entry).ctime;
  return filter.is_too_early(ctime, entry.standing.is_announced()) ||
         filter.youth(ctime, core_.wall_time) > 0s;
}

}  // namespace dirwatch
