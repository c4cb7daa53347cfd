#pragma once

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

  void set_polled(Directory& directory, bool polled);
  /// Sees each listing of a polled directory, before its files go into the tree.
  void note(Directory& directory, const Listing& listing);
  bool empty() const { return records_.empty(); }

  /// With `everything`, it is every directory's turn. Failed files are looked at as held ones are,
  /// since a change of mode gives them another chance.
  std::vector<CrawlTarget> next_targets(bool everything, const Tree& tree);

 private:
  enum class Trust : uint8_t {
    None,     ///< The stamp is missing, or so young that a further change could leave it as it is.
    Lacking,  ///< The directory changed as it was read, so its known names have to be looked up.
    Full,     ///< The names are as in the tree for as long as the stamp is the same.
  };
  struct Record {
    const Directory* directory = nullptr;
    uint64_t turn = 0;  ///< The number of the poll that next lists it whole.
    DirectoryStamp stamp = DirectoryStamp::None;
    WallTime stamp_seen{};  ///< For the first time.
    uint64_t names = 0;
    Trust trust = Trust::None;
  };

  CrawlTarget target_for(const Record& record, bool whole, const Tree& tree) const;

  /// The last to be added come first, since a crawl starts with its last target. So parents go
  /// first, and the ways to their children are in the kernel's cache, and not asked for by many
  /// threads at once.
  std::map<uint64_t, Record, std::greater<>> records_;
  /// The devices of mounts on which a name appeared and its directory's stamp stayed the same, as
  /// on most object stores. Their directories are read at every poll.
  std::set<uint64_t> frozen_devices_;
  uint64_t added_ = 0;
  uint64_t polls_ = 0;
};

}  // namespace dirwatch
