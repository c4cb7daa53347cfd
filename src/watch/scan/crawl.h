#pragma once

#include "model/file_table.h"
#include "watch/kernel.h"
#include "watch/options.h"

namespace dirwatch {

/// What is common to all directories of one subtree.
struct CrawlTarget {
  uint64_t root = 0;  ///< The Root's id.
  std::shared_ptr<const Scope> scope;
  size_t below_at = 0;  ///< Where, in a path, the part below the PATH starts.
  std::string path;     ///< A directory, ending in a slash, or a PATH that is a file.
  EventKind arrival = EventKind::Existing;
};

/// One directory as it was found.
struct Listing {
  const CrawlTarget* target = nullptr;
  std::string prefix;  ///< The path, ending in a slash.
  bool opened = false;
  int error = 0;  ///< In an opened directory, it means that the listing lacks something.
  int watch = 0;  ///< The watch descriptor, minus the errno value, or 0 if none was wanted.
  uint64_t device = 0;
  FileSystem file_system{};
  bool starts_mount = false;
  bool has_long_paths = false;  ///< Names were skipped because their paths pass PATH_MAX.
  FileTable files{};
  std::vector<std::string> subdirectories{};
};

/// Lists subtrees on every core. Each directory is watched before it is read, and its listing
/// comes before those of its sub-directories. Dropping a crawl stops it.
class Crawl {
 public:
  struct Plan {
    bool descend = true;
    bool list_directories = false;  ///< Sub-directories get an entry among the files too.
    bool watch_local = false;
    bool watch_remote = false;
  };

  Crawl(std::shared_ptr<Kernel> kernel, std::vector<CrawlTarget> targets, Plan plan);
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
