#pragma once

#include <unordered_map>

#include "watch/tree/failed_files.h"
#include "watch/tree/tree.h"

namespace dirwatch {

/// Which directories are polled, and how closely the next poll looks at each.
///
/// A look at every file is too dear for a large share. But a directory's own times change whenever
/// a name in it does, so a poll looks at the directories and the held files, and lists only what
/// has changed. A rewrite in place leaves those times alone, so each directory also takes its turn
/// to be listed whole.
class PollSchedule {
 public:
  /// Up to this many files, every poll looks at all of them.
  static constexpr size_t kFewFiles = 1000;
  /// Polls between a directory's turns. With its second look, a rewrite is reported within 30.
  static constexpr uint64_t kCycle = 28;

  void add(Directory& directory);
  void remove(Directory& directory) { records_.erase(&directory); }
  /// Sees each listing of a polled directory, before its files go into the tree.
  void note(Directory& directory, const Listing& listing);
  bool empty() const { return records_.empty(); }

  /// With `everything`, it is every directory's turn. Failed files are looked at as held ones are,
  /// since a change of mode gives them another chance.
  std::vector<CrawlTarget> next_targets(bool everything, const FailedFiles& failed);

 private:
  enum class Trust : uint8_t {
    None,     ///< The stamp is missing, or so young that a further change could leave it as it is.
    Lacking,  ///< The directory changed as it was read, so its known names have to be looked up.
    Full,     ///< The names are as in the tree for as long as the stamp is the same.
  };
  struct Record {
    uint64_t order = 0;
    uint64_t turn = 0;  ///< The number of the poll that next lists it whole.
    DirectoryStamp stamp = DirectoryStamp::None;
    WallTime stamp_seen{};  ///< For the first time.
    uint64_t names = 0;
    Trust trust = Trust::None;
  };

  void check_mount(const Record& record, Directory& directory, const Listing& listing);
  void set_baseline(CrawlTarget& target, const Directory& directory, const Record& record,
                    bool whole) const;

  std::unordered_map<const Directory*, Record> records_;
  /// The devices of mounts on which a name appeared and its directory's stamp stayed the same, as
  /// on most object stores. Their directories are read at every poll.
  std::set<uint64_t> frozen_devices_;
  uint64_t added_ = 0;
  uint64_t polls_ = 0;
};

}  // namespace dirwatch
