#pragma once

#include <atomic>
#include <mutex>

#include "watch/disk/crawl.h"

namespace dirwatch {

/// Finds out what a listing is to say of each file: its stamp, and what a lease or a server can
/// tell of its writer. Several threads may use it at once, each for entries of its own.
class Stamper {
 public:
  /// `is_target` is whether the listing is of the very place that its target names.
  Stamper(Kernel& kernel, const Crawl::Plan& plan, Listing& listing, bool is_target)
      : kernel_(kernel), plan_(plan), listing_(listing), is_target_(is_target) {}

  /// Looks at a name in the directory. The entry gets no stamp if the file is not what it says.
  void stamp(OpenDirectory& directory, FileTable& files, FileEntry& entry, std::string_view name,
             sys::Cache cache);
  /// The same for a name that has just been looked at.
  void stamp(OpenDirectory& directory, FileTable& files, FileEntry& entry, std::string_view name,
             sys::Probe probe, sys::Follow follow);
  /// The two steps of that which need no directory.
  void ask_server(std::string_view name, sys::Follow follow, sys::Probe& probe) const;
  void describe(FileTable& files, FileEntry& entry, std::string_view name, const sys::Probe& probe);

  bool looks_closely_at(std::string_view name) const {
    return is_target_ && listing_.target->closely.contains(name);
  }
  bool may_be_unfinished(const sys::FileInfo& info, Duration span) const;
  bool needs_close_look(const sys::FileInfo& info) const;
  /// A look that has failed leaves the listing incomplete, unless the name has just gone.
  void note_failure(int error);

 private:
  bool is_first_look_on_smb(std::string_view name, const sys::FileInfo& info) const;
  bool prove(OpenDirectory& directory, std::string_view name, sys::Follow follow,
             sys::FileInfo& info);

  Kernel& kernel_;
  const Crawl::Plan& plan_;
  Listing& listing_;
  const bool is_target_;
  std::atomic<bool> is_refused_leases_ = false;
  std::mutex mutex_;  ///< For the listing's `error`, `details` and `mounted_files`.
};

}  // namespace dirwatch
