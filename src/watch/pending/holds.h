#pragma once

#include <algorithm>
#include <optional>

#include "model/finished.h"
#include "watch/listener.h"
#include "watch/tree/departed.h"
#include "watch/tree/tree.h"

namespace dirwatch {

constexpr std::string_view kJustChanged = "has only just changed";

/// A file that has arrived or changed, and is not known to be finished, or is too young.
struct Hold {
  /// How a file stood before an IN_MODIFY, which the kernel also sends when only an mtime is set.
  struct Before {
    Stamp stamp;
    LastSeen last_seen;
    bool has_later_ctime = false;  ///< A chmod or the like has followed.
  };

  /// Where the writer of a file in an exported directory is.
  enum class WriterAt : uint8_t { Unknown, Here, Anywhere };

  /// The event to report. With none, only a look can tell whether the file has changed at all.
  std::optional<EventKind> kind{};
  LastSeen last_seen = LastSeen::Nothing;
  bool delays_scan = false;  ///< A scan has seen it once, and one more look may be all it needs.
  bool was_renamed = false;  ///< This and the next are as in Evidence.
  uint8_t reopenings = 0;
  bool has_waited = false;  ///< It has begun a default wait, so a further close is a reopening.
  WriterAt writer_at = WriterAt::Unknown;
  bool may_be_open = false;  ///< As the last look that asked an SMB server has found.
  bool had_writer = false;   ///< At the last look, and no event has come since.
  Stamp seen{};              ///< At the last look.
  WallTime ctime{};          ///< At the last look, unless an event has come since.
  uint64_t holes = 0;        ///< At the last poll, where they may be the only sign of a write.
  Instant since{};
  Instant quiet_since{};
  Duration head_start{};  ///< How old its ctime was when a scan found it on a polled mount.
  Instant polled_at{};
  Verdict verdict{Verdict::State::Held, kJustChanged};
  std::optional<Origin> origin{};
  std::optional<Before> before{};  ///< Until a look shows whether that was a write.

  bool awaits_close() const {
    return last_seen == LastSeen::Created || last_seen == LastSeen::Written;
  }
};

/// The held files, by name and by when each is next looked at.
class Holds {
 public:
  using Key = std::pair<Directory*, std::string>;

  size_t size() const { return by_name_.size(); }
  Hold* find(Directory& directory, std::string_view name);
  /// Holds a file, or finds it held, and has it looked at no later than `due`.
  Hold& hold(Directory& directory, std::string_view name, Instant due);
  void erase(Directory& directory, std::string_view name);
  void erase_all(Directory& directory);
  std::vector<std::pair<std::string_view, const Hold*>> in(Directory& directory) const;
  /// The first file directly in the directory for which `is_so` holds.
  std::optional<Obstacle> first_in(Directory& directory,
                                   const std::function<bool(const Hold&)>& is_so) const;

  Instant next_due() const { return by_time_.empty() ? kNever : by_time_.begin()->first; }
  /// Up to `limit` of the files that are due by `until`. They stay held, with no look scheduled.
  std::vector<Key> take_due(Instant until, size_t limit);

  /// The last of the looks that are due at files which need only a moment more.
  Instant last_due_soon() const;

  template <typename Predicate>
  bool any_of(Predicate is_so) const {
    return std::ranges::any_of(by_name_,
                               [&](const auto& entry) { return is_so(entry.second.hold); });
  }

  /// Up to `limit` of them, in no particular order.
  std::vector<Obstacle> obstacles(size_t limit) const;

  template <typename Visitor>
  void for_each(Visitor visit) {
    for (auto& [key, slot] : by_name_) visit(*key.first, key.second, slot.hold);
  }

 private:
  using Schedule = std::multimap<Instant, const Key*>;
  struct Slot {
    Hold hold;
    std::optional<Schedule::iterator> look;
  };
  using Table = std::map<Key, Slot>;

  Table::iterator erase(Table::iterator entry);

  Table by_name_;
  Schedule by_time_;
};

}  // namespace dirwatch
