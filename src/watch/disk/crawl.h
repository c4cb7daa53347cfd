#pragma once

#include "watch/disk/stamper.h"

namespace dirwatch {

/// Lists subtrees in parallel. Each directory is watched before it is read, and its listing
/// comes before those of its sub-directories. Dropping a crawl stops it.
class Crawl {
 public:
  Crawl(CrawlPlan plan, std::vector<CrawlTarget> targets);
  Crawl(const Crawl&) = delete;
  Crawl& operator=(const Crawl&) = delete;
  ~Crawl();

  /// Whether every listing is made, though some may be left to take.
  bool finished() const;
  /// The listings made since the last call. They are valid as long as the crawl.
  std::vector<Listing> take();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace dirwatch
