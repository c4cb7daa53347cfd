#pragma once

#include "compat/options.h"
#include "compat/watch_tree.h"
#include "sys/file.h"

namespace dirwatch::compat {

/// What was in a new directory just after it got its watch.
struct Listing {
  bool was_announced = false;  ///< The kernel told of the directory, rather than another listing.
  std::map<std::string, sys::FileType> entries{};
  std::optional<WallTime> made{};  ///< As for its Watch.
  std::set<std::string> older{};   ///< The files that were born before that, and so were moved in.
};
using Listings = std::map<int, Listing>;  ///< By their watches.

/// Gets every sub-directory watched: at the start, as they appear, and after an overflow. It works
/// a slice at a time, so that the kernel's queue can be emptied in between.
class Crawler {
 public:
  /// Why a place is visited.
  enum class Cause : uint8_t {
    Start,     ///< What it holds is not news.
    Creation,  ///< An event says that a directory was made there.
    Arrival,   ///< An event says that one was moved there.
    Inside,    ///< It was found in a new directory.
    Repair,    ///< Events were lost.
    Retry,     ///< It may have become readable.
  };

  Crawler(const Options& options, WatchTree& tree) : options_(options), tree_(tree) {}

  void request(Place place, Cause cause) { wanted_.try_emplace(std::move(place), cause); }
  /// Must see every event of the watches, in order.
  void note(const sys::InotifyEvent& event);
  /// Visits everything again, and then ends the watches of directories that have left.
  void repair();
  bool is_busy() const { return !wanted_.empty(); }

  /// Does one slice, and adds the listings of directories that are news. Returns 0, or the
  /// errno value that keeps a part of the initial tree from being watched.
  int advance(Listings& listings);
  /// To be called once the events that were queued by the end of the slice have been handled.
  void review();

 private:
  /// These return 0 or an errno value.
  int visit(const Place& place, Cause cause, Listings& listings);
  int list(int wd, const Place& place, const std::string& path, bool wants_files, Listing& listing);

  void warn(const Place& place, int error) const;

  const Options& options_;
  WatchTree& tree_;
  std::map<Place, Cause> wanted_;
  /// Not found at their paths: gone, or below a directory whose rename is yet to be heard of.
  std::map<Place, Cause> missed_;
  bool has_started_ = false;
  bool have_directories_moved_ = false;  ///< Since the last review.
  bool is_repairing_ = false;
};

}  // namespace dirwatch::compat
