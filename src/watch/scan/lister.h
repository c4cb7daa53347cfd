#pragma once

#include <atomic>

#include "watch/scan/crawl.h"

namespace dirwatch {

/// Makes the listing of one directory in three steps, so that several threads can share the
/// middle one when the directory is large.
class Lister {
 public:
  /// The mount that the directory's parent is on, if that is known.
  struct Parent {
    uint64_t device = 0;
    FileSystem file_system{};
  };

  /// Opens and watches the directory, and reads its names. `scratch` is working memory.
  Lister(Kernel& kernel, const Crawl::Plan& plan, const CrawlTarget& target, std::string prefix,
         std::optional<Parent> parent, FileTable& scratch);

  size_t size() const { return listing_.files.size(); }
  /// Gives the entries in [begin, end) their stamps.
  void stamp(size_t begin, size_t end);
  Listing finish();

  static Listing list_single_file(Kernel& kernel, const CrawlTarget& target);

 private:
  void read_names(const Crawl::Plan& plan, FileTable& scratch);
  void note_failure(int error);

  Listing listing_;
  std::unique_ptr<OpenDirectory> directory_;
  std::atomic<int> error_ = 0;
};

}  // namespace dirwatch
