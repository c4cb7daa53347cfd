#pragma once

#include <deque>
#include <list>
#include <memory>
#include <unordered_map>

#include "model/ledger.h"
#include "sys/background.h"

namespace dirwatch {

/// The stage of --compare content, between the watcher and delivery. It has each added file hashed
/// on a thread, and turns a change that left the bytes as they were into one that is only Noted. A
/// file that has other bytes under a new name is taken as arrived, not as renamed.
///
/// What comes in goes out in the same order, except that live events for other paths do not wait
/// for a file that is slow to read.
class ContentFilter {
 public:
  ContentFilter(std::shared_ptr<sys::Executor> executor, bool follows_links, EventSet events);
  ContentFilter(const ContentFilter&) = delete;
  ContentFilter& operator=(const ContentFilter&) = delete;
  ~ContentFilter();

  /// Learns what earlier runs delivered at or below a PATH. Nothing goes on until then. Files that
  /// have no hash get one in the background, and are then Noted.
  void recall(const std::string& root, Recall from_state);

  bool has_room() const { return from_watcher_ < kMaxQueued; }
  void accept(Entry&& entry) { enqueue(std::move(entry), false); }
  /// For every receipt that delivery gives.
  void on_receipt(const Receipt& receipt);

  /// Starts the reading, and passes on what is ready for as long as there is room. Throws if a
  /// recall has failed.
  void step(const std::function<bool()>& has_room, const std::function<void(Entry&&)>& pass);
  /// Whether a step is due as soon as there is room. Otherwise a job will call Executor::wake().
  bool has_work() const { return is_step_due_; }
  /// Whether all that came from the watcher has gone on.
  bool is_caught_up() const { return from_watcher_ == 0 && recalls_.empty(); }
  /// How many changes for the user have yet to go on.
  size_t waiting() const;
  /// Whether a close of this file has yet to go on.
  bool has_close(const std::string& path) const;
  /// Whether the recalled files have their hashes too.
  bool is_idle() const { return queue_.empty() && recalls_.empty() && unhashed_.empty(); }

 private:
  static constexpr size_t kMaxQueued = 2048;

  struct Item;
  struct Readers;

  /// The bytes that a path was last reported with.
  struct Known {
    std::optional<ContentHash> hash;  ///< None for a recalled file that is yet to be read.
    int64_t size = 0;
    uint64_t identity = 0;
    bool is_in_delivery = false;
  };
  /// The state's files for one PATH.
  struct Recalled {
    std::unordered_map<std::string, Known> known;
    std::vector<Change> unhashed;
  };

  void enqueue(Entry&& entry, bool is_recalled);
  void start_reading();
  // These three settle what an item that has been read comes to, and return whether it goes on.
  bool judge(const std::shared_ptr<Item>& item);
  bool judge_change(const std::shared_ptr<Item>& item);
  bool judge_unreported(const Entry& entry);
  bool is_false_rename(const Change& change);
  void note_departure(const Change& change);
  void remember(const Change& change, bool is_in_delivery);

  const EventSet events_;
  std::shared_ptr<sys::Executor> executor_;
  std::shared_ptr<Readers> readers_;
  std::deque<sys::Background<Recalled>> recalls_;
  std::list<std::shared_ptr<Item>> queue_;
  size_t from_watcher_ = 0;  ///< How many in `queue_` are not from `unhashed_`.
  bool is_step_due_ = false;

  std::unordered_map<std::string, Known> known_;
  /// The bytes of the files that have lately lost their names, and when, by their identities.
  std::unordered_map<uint64_t, std::pair<ContentHash, WallTime>> departed_;
  WallTime next_sweep_;
  std::deque<Change> unhashed_;
  /// Changes that repeat the bytes of one that is still in delivery. That one may yet fail, so its
  /// receipt decides whether they are news.
  std::unordered_map<std::string, std::shared_ptr<Item>> repeats_;
};

}  // namespace dirwatch
