#pragma once

#include "watch/disk/link_tracer.h"
#include "watch/disk/stamper.h"

namespace dirwatch {

/// Finds the names that belong in the listing of one directory, and has them stamped. That takes
/// three steps, so that several threads can share the middle one when the directory is large.
class Lister {
 public:
  /// What the listing of the directory's parent has shown: its mount, and the last link on the way.
  struct Parent {
    uint64_t device = 0;
    FileSystem file_system{};
    std::shared_ptr<const Detour> detour{};
  };
  /// A worker's memory, from one listing to the next.
  struct Scratch {
    FileTable files{};
    LinkTracer tracer;
  };

  /// Opens and watches the directory, and reads its names.
  Lister(Kernel& kernel, const Crawl::Plan& plan, const CrawlTarget& target, std::string prefix,
         std::optional<Parent> parent, Scratch& scratch);

  const FileSystem& file_system() const { return listing_.file_system; }
  int error() const { return listing_.error; }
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
  std::string real_path() const;
  void ask_for_attributes();
  void read_names(FileTable& scratch);
  void check_for_change(const sys::FileInfo& before);
  void apply_baseline(FileTable& files);
  bool is_barred(std::string_view name, FileType type);
  void follow_links(Scratch& scratch);
  void follow_mounted_files();
  bool enter_link(const std::string& name, Link& link);

  Kernel& kernel_;
  const Crawl::Plan& plan_;
  const bool is_target_;               ///< The directory is the one that the target names.
  bool has_fresh_attributes_ = false;  ///< The server has sent them with the names.
  Listing listing_;
  Stamper stamper_;
  std::vector<std::string> link_names_;  ///< Those that are to be followed.
  size_t size_ = 0;
  std::unique_ptr<OpenDirectory> directory_;
};

}  // namespace dirwatch
