#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compat/listing.h"
#include "compat/messages.h"
#include "compat/own_reads.h"
#include "compat/watch_tree.h"

namespace dirwatch::compat {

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

  /// `excluded` holds the @paths.
  Crawler(WatchTree& tree, OwnReads& own_reads, const Messages& messages,
          std::set<std::string> excluded);

  void request(Place place, Cause cause) { wanted_.try_emplace(std::move(place), cause); }
  /// Visits everything again, and then ends the watches of directories that have left.
  void repair();
  bool is_busy() const { return !wanted_.empty(); }

  /// Does one slice, and appends the listings of directories that are news. Returns 0, or the
  /// errno value that keeps a part of the initial tree from being watched.
  int advance(std::vector<Listing>& listings);
  /// To be called once the events that were queued by the end of the slice have been handled.
  void review(bool directories_moved);

 private:
  /// These return 0 or an errno value.
  int visit(const Place& place, Cause cause, std::vector<Listing>& listings);
  int list(const Place& place, const std::string& path, bool wants_files, Listing& listing);

  bool is_reachable(const Place& place);
  bool is_excluded(const Place& place, const std::string& path, Cause cause);
  void await_permission(const Place& place);
  void warn(const Place& place, int error) const;

  WatchTree& tree_;
  OwnReads& own_reads_;
  const Messages& messages_;
  std::set<std::string> excluded_;
  std::map<Place, Cause> wanted_;
  /// Not found at their paths: gone, or below a directory whose rename is yet to be heard of.
  std::map<Place, Cause> missed_;
  bool has_started_ = false;
  bool is_repairing_ = false;
};

}  // namespace dirwatch::compat
