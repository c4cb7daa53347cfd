#include "content/content_filter.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "content/file_hasher.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

constexpr size_t kMaxReaders = 4;

/// A file that is saved again before it was read may well end up with the known bytes, so the
/// change for that save decides. But a file that has grown is news at once, or a busy log would
/// never be.
bool is_overtaken(const Change& change, const Reading& reading, int64_t known_size) {
  if (change.novelty != Novelty::Changed) return false;
  return (reading.result == Reading::Result::Outdated && change.stamp.size <= known_size) ||
         (reading.result == Reading::Result::Reopened && change.stamp.size < known_size);
}

}  // namespace

struct ContentFilter::Item {
  /// Until it is Ready, a thread owns the reading, and nobody changes the rest.
  enum class HashState : uint8_t { Queued, Reading, Ready };

  /// A scan is reported in order, and a directory's event is about the files in it too.
  bool waits_for_all_before() const {
    const Change& change = entry.change;
    return !is_recalled &&
           (entry.is_scan_end() || change.type == FileType::Directory ||
            change.kind == EventKind::Existing || change.kind == EventKind::Deleted);
  }

  Entry entry;
  bool is_recalled = false;  ///< It is a file that the state has no hash for.
  std::atomic<HashState> hash_state = HashState::Ready;
  Reading reading{};
};

/// What the threads share with the event loop.
struct ContentFilter::Readers {
  bool follows_links = false;
  std::mutex mutex;
  std::deque<std::shared_ptr<Item>> unread;
  size_t count = 0;
  std::atomic<bool> is_cancelled = false;

  /// Null when there is none, and then the caller no longer counts as a reader.
  std::shared_ptr<Item> take() {
    const std::lock_guard lock(mutex);
    if (unread.empty() || is_cancelled) {
      --count;
      return nullptr;
    }
    std::shared_ptr<Item> item = std::move(unread.front());
    unread.pop_front();
    item->hash_state = Item::HashState::Reading;
    return item;
  }

  void work(sys::Executor& executor) {
    // Waking the event loop costs more than reading a small file, so it is done for a group.
    constexpr int64_t kBytesPerWake = 1 << 20;
    constexpr int64_t kCostOfAFile = kBytesPerWake / 128;
    FileHasher hasher(is_cancelled, follows_links);
    int64_t since_wake = 0;
    while (const std::shared_ptr<Item> item = take()) {
      const Change& file = item->entry.change;
      since_wake += kCostOfAFile + std::min(file.stamp.size, kBytesPerWake);
      if (since_wake > kBytesPerWake || file.file_system.is_remote) {
        executor.wake();
        since_wake = 0;
      }
      // A later version must not be known by way of an entry that the user never hears of.
      item->reading =
          hasher.read(file, item->entry.is_work() ? Match::SameSize : Match::SameVersion);
      item->hash_state = Item::HashState::Ready;
    }
    executor.wake();
  }
};

ContentFilter::ContentFilter(std::shared_ptr<sys::Executor> executor, bool follows_links,
                             EventSet events)
    : events_(events), executor_(std::move(executor)), readers_(std::make_shared<Readers>()) {
  readers_->follows_links = follows_links;
}

ContentFilter::~ContentFilter() {
  readers_->is_cancelled = true;
}

void ContentFilter::recall(const std::string& root, Recall from_state) {
  recalls_.emplace_back().start(executor_, [root, from_state = std::move(from_state)] {
    Recalled recalled;
    from_state(root, [&](const KnownFile& file) {
      if (file.type == FileType::Directory || !file.stamp.known()) return;
      recalled.known.emplace(file.path, Known{file.hash, file.stamp.size, file.stamp.identity});
      if (file.hash) return;
      Change& change =
          recalled.unhashed.emplace_back(Change::at(root, std::string(file.path), file.type));
      change.stamp = file.stamp;
      change.status = file.status;
    });
    return recalled;
  });
}

void ContentFilter::enqueue(Entry&& entry, bool is_recalled) {
  const bool needs_reading = entry.outcome != Receipt::Outcome::Retimed &&
                             entry.change.is_added_file() && entry.change.stamp.known();
  const auto& item = queue_.emplace_back(std::make_shared<Item>());
  item->entry = std::move(entry);
  item->is_recalled = is_recalled;
  if (!is_recalled) ++from_watcher_;
  is_step_due_ = true;
  if (!needs_reading) return;
  item->hash_state = Item::HashState::Queued;
  const std::lock_guard lock(readers_->mutex);
  readers_->unread.push_back(item);
}

void ContentFilter::on_receipt(const Receipt& receipt) {
  const Change& change = receipt.change;
  const auto known = known_.find(change.path);
  if (known == known_.end() || change.is_notice()) return;
  // A receipt has no hash if delivery came upon a newer version, whose bytes are not known.
  const bool is_of_another =
      change.hash ? change.hash != known->second.hash : !change.is_added_file();
  if (receipt.fate != Receipt::Fate::Taken && (!known->second.is_in_delivery || is_of_another))
    return;
  if (receipt.fate == Receipt::Fate::Stays && receipt.outcome == Receipt::Outcome::Done &&
      change.hash) {
    known->second.is_in_delivery = false;
  } else {
    known_.erase(known);
  }
  if (auto repeat = repeats_.extract(change.path)) {
    queue_.push_front(std::move(repeat.mapped()));
    ++from_watcher_;
    is_step_due_ = true;
  }
}

size_t ContentFilter::waiting() const {
  return static_cast<size_t>(std::ranges::count_if(queue_, &Entry::is_work, &Item::entry));
}

bool ContentFilter::has_close(const std::string& path) const {
  return std::ranges::any_of(queue_, [&](const std::shared_ptr<Item>& item) {
    const Change& change = item->entry.change;
    return change.kind == EventKind::CloseWrite && change.path == path;
  });
}

void ContentFilter::start_reading() {
  for (; !recalls_.empty(); recalls_.pop_front()) {
    std::optional<Recalled> recalled = recalls_.front().take();
    if (!recalled) break;
    for (Change& file : recalled->unhashed) {
      if (!known_.contains(file.path)) unhashed_.push_back(std::move(file));
    }
    known_.merge(recalled->known);
  }
  // Few at a time, so that what the watcher brings does not wait long for a reader.
  constexpr size_t kMaxUnhashedQueued = 256;
  for (; !unhashed_.empty() && queue_.size() < kMaxUnhashedQueued; unhashed_.pop_front()) {
    enqueue({std::move(unhashed_.front()), Receipt::Outcome::Noted}, true);
  }
  std::unique_lock lock(readers_->mutex);
  size_t more = std::min(kMaxReaders - readers_->count, readers_->unread.size());
  readers_->count += more;
  for (lock.unlock(); more > 0; --more) {
    executor_->submit([readers = readers_, executor = executor_] { readers->work(*executor); });
  }
}

void ContentFilter::step(const std::function<bool()>& has_room,
                         const std::function<void(Entry&&)>& pass) {
  start_reading();
  is_step_due_ = false;
  if (!recalls_.empty()) return;
  std::set<std::string_view> waiting;  // The paths of the items that are passed over.
  for (auto next = queue_.begin(); next != queue_.end();) {
    const Item& item = **next;
    const Change& change = item.entry.change;
    const Item::HashState hash_state = item.hash_state;
    if (hash_state == Item::HashState::Queued) return;
    if (!waiting.empty() && item.waits_for_all_before()) return;
    if (hash_state == Item::HashState::Reading || waiting.contains(change.path) ||
        waiting.contains(change.from)) {
      waiting.insert(change.path);
      ++next;
      continue;
    }
    is_step_due_ = !has_room();
    if (is_step_due_) return;
    const std::shared_ptr<Item> ready = std::move(*next);
    next = queue_.erase(next);
    if (judge(ready)) pass(std::move(ready->entry));
    // A receipt that came at once may have put a repeat at the front, which must go first.
    if (is_step_due_) return;
  }
  is_step_due_ = queue_.empty() && !unhashed_.empty();
}

bool ContentFilter::judge(const std::shared_ptr<Item>& item) {
  Entry& entry = item->entry;
  Change& change = entry.change;
  change.hash = item->reading.hash;
  if (change.hash) change.status.ctime = item->reading.status.ctime;
  if (item->is_recalled) {
    // If the state had no mode, the watcher may have given it one since, which must not be wiped.
    if (!change.status.known()) change.status.access = item->reading.status.access;
    const auto known = known_.find(change.path);
    const bool is_untouched = known != known_.end() && !known->second.hash;
    return is_untouched && change.hash && judge_unreported(entry);
  }
  --from_watcher_;
  if (is_false_rename(change)) {
    change.novelty = change.was_known ? Novelty::Changed : Novelty::New;
    change.from.clear();
    const bool is_selected = events_.selects(change.kind, change.novelty);
    entry.outcome = is_selected ? Receipt::Outcome::Done : Receipt::Outcome::Noted;
  }
  return entry.is_work() ? judge_change(item) : judge_unreported(entry);
}

/// A scan knows a renamed file by its identity, size and mtime, all of which a write can keep.
bool ContentFilter::is_false_rename(const Change& change) {
  if (change.from.empty() || !change.hash) return false;
  const auto known = known_.find(change.from);
  if (known != known_.end() && known->second.identity == change.stamp.identity) {
    return known->second.hash && known->second.hash != change.hash;
  }
  const auto departed = departed_.extract(change.stamp.identity);
  return departed && departed.mapped().first != change.hash;
}

bool ContentFilter::judge_change(const std::shared_ptr<Item>& item) {
  Change& change = item->entry.change;
  if (change.is_notice()) return true;
  const auto found = known_.find(change.path);
  const Known* known =
      found != known_.end() && change.novelty != Novelty::New ? &found->second : nullptr;
  if (item->reading.result == Reading::Result::Unreadable) {
    sys::log("cannot read {} to compare it, so it counts as changed: {}", change.path,
             sys::describe(item->reading.error));
  }
  if (known != nullptr && known->hash) {
    if (is_overtaken(change, item->reading, known->size)) {
      sys::trace("{} is skipped: it changed again before it was compared", change.path);
      return false;
    }
    if (known->hash == change.hash && known->is_in_delivery) {
      repeats_[change.path] = item;
      return false;
    }
    if (known->hash == change.hash) {
      sys::trace("{} is skipped: its content is unchanged", change.path);
      item->entry.outcome = Receipt::Outcome::Noted;
      return true;
    }
  }
  remember(change, true);
  return true;
}

bool ContentFilter::judge_unreported(const Entry& entry) {
  const Change& change = entry.change;
  if (entry.outcome != Receipt::Outcome::Retimed) {
    if (!change.is_notice()) remember(change, false);
  } else if (const auto repeat = repeats_.find(change.path); repeat != repeats_.end()) {
    repeat->second->entry.change.stamp.mtime = change.stamp.mtime;
  }
  return true;
}

/// Keeps the hash of a file that this change takes the name from, until the file has had the time
/// to turn up under another.
void ContentFilter::note_departure(const Change& change) {
  constexpr Duration kLifetime = 2min;
  const auto found = known_.find(change.path);
  if (found == known_.end() || change.kind == EventKind::Delete) return;
  const Known& known = found->second;
  const bool stays = change.is_added_file() && change.stamp.identity == known.identity;
  if (stays || !known.hash || known.identity == 0) return;
  if (change.time >= next_sweep_) {
    next_sweep_ = change.time + kLifetime;
    std::erase_if(departed_,
                  [&](const auto& it) { return it.second.second + kLifetime < change.time; });
  }
  departed_[known.identity] = {*known.hash, change.time};
}

void ContentFilter::remember(const Change& change, bool is_in_delivery) {
  note_departure(change);
  repeats_.erase(change.path);
  if (change.hash) {
    known_[change.path] = {change.hash, change.stamp.size, change.stamp.identity, is_in_delivery};
  } else {
    known_.erase(change.path);
  }
}

}  // namespace dirwatch
