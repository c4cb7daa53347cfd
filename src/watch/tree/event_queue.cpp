#include "watch/tree/event_queue.h"

namespace dirwatch {
namespace {

/// With so many events ahead in one directory, it is worth opening.
constexpr size_t kDense = 24;

std::string key_of(int wd, std::string_view name) {
  return std::string(reinterpret_cast<const char*>(&wd), sizeof wd).append(name);
}

bool is_gap(const sys::InotifyEvent& event) {
  return (event.mask & IN_Q_OVERFLOW) != 0;
}

/// A link that has just come to loop leads nowhere. It is not its directory that cannot be read.
void note_loop(sys::FileInfo& info, const WatchOptions& options) {
  if (info.error == ELOOP && options.follows_links) info.error = ENOENT;
}

}  // namespace

EventQueue::EventQueue(const WatchContext& context) : context_(context) {
  if (!context.opens) return;
  context.opens->attach(context.kernel,
                        std::bind_front(&Kernel::read_events, context.kernel.get()));
}

sys::FileInfo EventQueue::stat(const std::string& path, sys::Follow follow) {
  sys::FileInfo info = look([&] { return context_.kernel->stat(path, follow); });
  note_loop(info, context_.options);
  return info;
}

/// A temporary name has several events and is usually gone by the first, so one look serves all. In
/// a storm, walking the same path for each file would be a tenth of the work. Its directory is
/// opened after the events were read, so a look in there finds what a slow walk could have found.
sys::FileInfo EventQueue::stat_for_event(const FileRef& file) {
  if (file.path == absent_) return {.error = ENOENT};
  const Directory& directory = file.directory;
  const std::string_view prefix =
      std::string_view(file.path).substr(0, file.path.size() - file.name.size());
  if (prefix != open_prefix_) open_.reset();
  const bool has_many = !open_ && size() > kDense && events_[kDense].wd == directory.wd;
  if (has_many && directory.root.follow() == sys::Follow::No) {
    open_ = context_.kernel->open_directory(open_prefix_.assign(prefix), sys::Follow::Yes);
    if (open_->info(sys::Cache::Use).error != 0) open_.reset();
  }
  const sys::FileInfo info = look(
      [&] { return open_ ? open_->stat(&file.path[prefix.size()], sys::Cache::Use) : stat(file); });
  if (info.error == ENOENT) absent_ = file.path;
  return info;
}

void EventQueue::rest() {
  open_.reset();
  absent_.clear();
  rested_with_ = size();
}

std::optional<sys::Probe> EventQueue::lease(const Directory& directory, const std::string& path) {
  if (!context_.options.may_probe(directory.file_system)) return std::nullopt;
  sys::Probe probe = look([&] { return context_.kernel->probe(path, directory.root.follow()); });
  note_loop(probe.info, context_.options);
  return probe;
}

sys::Probe EventQueue::probe(const Directory& directory, const std::string& path) {
  if (const std::optional<sys::Probe> probe = lease(directory, path)) return *probe;
  const sys::FileInfo info = stat(path, directory.root.follow());
  return {info.type == FileType::File ? sys::Writer::Unknown : sys::Writer::None, info};
}

bool EventQueue::is_drained() {
  if (has_looked_) read();
  return empty();
}

void EventQueue::pace() {
  if (pacer_.is_pausing(context_.now)) return;
  pacer_.note(context_.now, std::exchange(unpaced_, 0), ends_in_write_);
}

void EventQueue::read() {
  has_looked_ = false;
  const size_t before = events_.size();
  context_.opens ? context_.opens->take_events(events_) : context_.kernel->read_events(events_);
  if (events_.size() == before) return;
  unpaced_ += events_.size() - before;
  ends_in_write_ = events_.back().mask == IN_MODIFY;
  sys::drop_past_capacity(events_, before);
  for (size_t i = before; i < events_.size(); ++i) gaps_ += is_gap(events_[i]) ? 1U : 0U;
}

sys::InotifyEvent EventQueue::pop() {
  if (rested_with_ == 0) rest();
  --rested_with_;
  sys::InotifyEvent event = std::move(events_.front());
  events_.pop_front();
  if (is_gap(event)) --gaps_;
  if (counted_ == 0) return event;
  --counted_;
  count(event, -1);
  return event;
}

void EventQueue::clear() {
  read();
  while (!empty()) pop();
  pacer_ = {};
}

bool EventQueue::touches(const Directory& directory, std::string_view name) {
  return !is_drained() && (impact_on(directory, name) > Nothing || departing(directory));
}

bool EventQueue::is_known_to_touch(const Directory& directory, std::string_view name) {
  const bool has_looked = std::exchange(has_looked_, false);
  const bool is_touched = touches(directory, name);
  has_looked_ = has_looked;
  return is_touched;
}

bool EventQueue::alters(const Directory& directory, std::string_view name) {
  return impact_on(directory, name) > Attributes || departing(directory);
}

/// The two halves and the directory's own event are not queued at once, but a look at the old name
/// waits for all three.
bool EventQueue::is_rename_of(uint32_t cookie, int wd) {
  constexpr size_t kFurthest = 64;  // Other processes' events can come in between.
  if (is_drained()) return false;
  bool has_arrived = false;
  for (size_t i = 0; i < std::min(size(), kFurthest); ++i) {
    const sys::InotifyEvent& event = events_[i];
    if (has_arrived && event.mask == IN_MOVE_SELF) return event.wd == wd;
    if ((event.mask & IN_MOVE) == 0) continue;
    if (has_arrived) return false;  // What has moved has no watch.
    has_arrived = event.cookie == cookie;
  }
  return false;
}

bool EventQueue::departing(const Directory& directory) {
  if (is_drained()) return false;
  // A PATH that is a file may come and go under its name. Only its directory can depart.
  const std::vector<WatchedName>& anchors = directory.root.anchor_watches;
  if (!directory.root.was_directory()) return !anchors.empty() && is_moving(anchors.back().wd);
  for (const Directory* at = &directory; at->parent != nullptr; at = at->parent) {
    if (impact_on(at->parent->wd, at->name) == Departure) return true;
    const Link* link = at->parent->link(at->name);
    if (link != nullptr && link->detour && is_broken(link->steps)) return true;
  }
  return is_broken(anchors);
}

EventQueue::Impact EventQueue::impact_on(const Directory& directory, std::string_view name) {
  // A PATH that is a symlink to a file gets its events under the name of the target.
  const Root& root = directory.root;
  const Impact own =
      impact_on(directory.wd, root.is_file ? sys::base_name(root.location.real) : name);
  const Link* link = directory.link(name);
  if (link == nullptr || link->steps.empty()) return own;
  if (is_broken(link->steps)) return Departure;
  const WatchedName& last = link->steps.back();
  return link->ends_at_file ? std::max(own, impact_on(last.wd, last.name)) : own;
}

bool EventQueue::is_broken(const std::vector<WatchedName>& way) {
  const auto departs = [&](const auto& it) { return impact_on(it.wd, it.name) == Departure; };
  return std::ranges::any_of(way, departs);
}

/// The greatest among the waiting events.
EventQueue::Impact EventQueue::impact_on(int wd, std::string_view name) {
  if (is_drained() || wd <= 0) return Nothing;
  for (; counted_ < events_.size(); ++counted_) count(events_[counted_], +1);
  const auto found = counts_.find(key_of(wd, name));
  for (const Impact impact : {Departure, Content, Close, Attributes}) {
    if (found != counts_.end() && found->second[impact] > 0) return impact;
  }
  return Nothing;
}

void EventQueue::count(const sys::InotifyEvent& event, int step) {
  const Impact impact = (event.mask & (IN_DELETE | IN_MOVE | IN_MOVE_SELF)) != 0 ? Departure
                        : (event.mask & IN_CLOSE_WRITE) != 0                     ? Close
                        : (event.mask & IN_ATTRIB) != 0                          ? Attributes
                                                                                 : Content;
  const auto entry = counts_.try_emplace(key_of(event.wd, event.name)).first;
  entry->second[impact] += step;
  if (entry->second == Counts{}) counts_.erase(entry);
}

}  // namespace dirwatch
