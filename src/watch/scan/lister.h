#pragma once

#include <mutex>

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

  const FileSystem& file_system() const { return listing_.file_system; }
  size_t size() const { return size_; }
  /// Gives the entries in [begin, end) their stamps.
  void stamp(size_t begin, size_t end);
  Listing finish();

  /// Whether the target has a baseline that makes a listing needless.
  static bool is_unchanged(Kernel& kernel, const CrawlTarget& target);
  static Listing list_single_file(Kernel& kernel, const Crawl::Plan& plan,
                                  const CrawlTarget& target);

 private:
  std::string below() const { return listing_.prefix.substr(listing_.target->below_at - 1); }
  void ask_for_attributes();
  void read_names(FileTable& scratch);
  void check_for_change(const sys::FileInfo& before);
  void apply_baseline(FileTable& files);
  void stamp(FileTable& files, FileEntry& entry, std::string_view name);
  void note_failure(int error);

  Kernel& kernel_;
  const Crawl::Plan& plan_;
  const bool is_target_;               ///< The directory is the one that the target names.
  bool has_fresh_attributes_ = false;  ///< The server has sent them with the names.
  Listing listing_;
  size_t size_ = 0;
  std::unique_ptr<OpenDirectory> directory_;
  std::mutex mutex_;  ///< For the listing's `error` and `details`.
};

}  // namespace dirwatch
