#pragma once

#include <atomic>
#include <mutex>

#include "watch/disk/listing.h"
#include "watch/options.h"

namespace dirwatch {

/// What all the listings of one crawl go by.
struct CrawlPlan {
  std::shared_ptr<Kernel> kernel;
  WatchOptions options;
  bool is_scan = true;  ///< A scan descends and adds watches. A poll lists only its targets.

  bool watches(const FileSystem& file_system) const {
    return is_scan && options.uses_inotify() &&
           (file_system.inotify_sees_all() || options.poll == PollMode::Never);
  }
};

/// Holds a listing in the making, and finds out what it is to say of each file: its stamp, and what
/// a lease or a server can tell of its writer. The files are stamped in pieces, which several
/// threads can share.
class Stamper {
 public:
  Stamper(const CrawlPlan& plan, const CrawlTarget& target, std::string prefix)
      : listing{&target, std::move(prefix), plan.is_scan}, plan_(plan) {}

  /// Looks at an entry's name in the directory. It gets no stamp if the file is not what it says.
  void stamp(FileEntry& entry, sys::Cache cache);
  /// The same for a name that has just been looked at.
  void stamp(FileEntry& entry, sys::Probe probe, sys::Follow follow);
  bool needs_close_look(const sys::FileInfo& info) const;
  bool may_be_unfinished(const sys::FileInfo& info, Duration span) const;
  /// A look that has failed leaves the listing incomplete, unless the name has just gone.
  void note_failure(int error);

  /// Comes when the listing has all its entries. Returns the number of pieces.
  size_t divide();
  size_t pieces_left() const { return pieces_ - std::min(pieces_, taken_.load()); }
  /// Takes pieces until none is left. Returns true to the one thread that has ended the last.
  bool stamp_pieces(const std::atomic<bool>& is_stopped);
  Listing finish();

  Listing listing;
  std::unique_ptr<OpenDirectory> directory;  ///< Null for a PATH that is a file.
  bool has_fresh_attributes = false;         ///< The server has sent them with the names.

 private:
  void stamp_range(size_t begin, size_t end);
  void follow_mounted_files();
  void ask_server(std::string_view name, sys::Follow follow, sys::Probe& probe) const;
  bool prove(std::string_view name, sys::Follow follow, sys::FileInfo& info);

  const CrawlPlan& plan_;
  Kernel& kernel_ = *plan_.kernel;
  const WatchOptions& options_ = plan_.options;
  /// A local file that is news gets its lease here. The event loop would take far longer over that.
  std::atomic<bool> takes_leases_ = plan_.is_scan && listing.target->is_all_news &&
                                    options_.use_leases && options_.poll != PollMode::Always &&
                                    options_.events.has(EventKind::Existing);
  size_t piece_size_ = 0;
  size_t pieces_ = 0;
  std::atomic<size_t> taken_ = 0;
  std::atomic<size_t> done_ = 0;
  std::mutex mutex_;  ///< For the listing's `error`, `details` and `mounted_files`.
};

}  // namespace dirwatch
