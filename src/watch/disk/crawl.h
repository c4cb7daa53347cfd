#pragma once

#include "watch/disk/listing.h"
#include "watch/options.h"

namespace dirwatch {

/// Lists subtrees in parallel. Each directory is watched before it is read, and its listing
/// comes before those of its sub-directories. Dropping a crawl stops it.
class Crawl {
 public:
  struct Plan {
    bool descend = true;
    bool list_directories = false;  ///< Sub-directories get an entry among the files too.
    bool follows_links = false;
    bool is_last_look = false;  ///< Nothing is watched afterwards.
    bool watch_local = false;
    bool watch_remote = false;
    bool use_leases = false;
    bool takes_files = false;
    Duration longest_wait{};  ///< On a remote mount, files that are younger get `details`.
    /// A local file that is news gets its lease at once if its ctime is this old. The event loop
    /// would take far longer over that. Empty for never.
    std::optional<Duration> lease_age{};
    bool keeps_status = false;
    bool stays_on_mount = false;  ///< A mount below the PATH is taken as not there.
  };

  Crawl(std::shared_ptr<Kernel> kernel, std::vector<CrawlTarget> targets, Plan plan);
  Crawl(std::shared_ptr<Kernel> kernel, const WatchOptions& options, CrawlKind kind,
        std::vector<CrawlTarget> targets);
  Crawl(const Crawl&) = delete;
  Crawl& operator=(const Crawl&) = delete;
  ~Crawl();

  /// Whether every listing is made, though some may be left to take.
  bool finished() const;
  /// The listings made since the last call. They are valid as long as the crawl.
  std::vector<Listing> take();

 private:
  class Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace dirwatch
