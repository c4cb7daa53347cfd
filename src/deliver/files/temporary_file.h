#pragma once

#include <functional>

#include "deliver/files/place.h"

namespace dirwatch::deliver {

/// A file that is written under a private name, to be renamed when it is whole. It is locked while
/// it is open, so that what a crash left can be told from what another dirwatch is writing.
/// Failures throw, and unless it is kept it is removed in the end.
class TemporaryFile {
 public:
  /// The tag of all files in destinations.
  static constexpr std::string_view kFileTag = "file";

  /// It is made beside `neighbour`. `tag` goes into the name, and says who may remove it.
  TemporaryFile(const Place& neighbour, std::string_view tag, mode_t mode);
  ~TemporaryFile();

  /// A copy of a file, a symlink or a whole directory, with its attributes.
  static std::unique_ptr<TemporaryFile> copy_of(const Place& source, sys::Follow follow,
                                                const Place& neighbour, FileOps::Owner owner,
                                                const std::atomic<bool>& cancelled);
  /// A file with the content of an open one.
  static std::unique_ptr<TemporaryFile> copy_of(const Descriptor& source, const Place& neighbour,
                                                const std::atomic<bool>& cancelled);

  const Place& place() const { return place_; }
  int fd() const { return file_.get(); }

  void sync() const;
  /// Syncs and closes it. A write can fail as late as that.
  void close();
  /// For when it has been renamed, or a checkpoint has recorded it.
  void keep() { kept_ = true; }

  static void try_writing(const Place& neighbour, std::string_view tag);
  static void remove_leftovers(const Place& neighbour, std::string_view tag);

 private:
  explicit TemporaryFile(Place place) : place_(std::move(place)) {}
  static std::unique_ptr<TemporaryFile> write(const Place& neighbour,
                                              const std::function<void(TemporaryFile&)>& content);
  void fill(const Descriptor& source, const std::atomic<bool>& cancelled);
  void copy(const Place& source, sys::Follow follow, const Place& target, FileOps::Owner owner,
            const std::atomic<bool>& cancelled);
  bool link_to_copy(const sys::FileInfo& original, const Place& target);
  void create(const Place& target, mode_t mode);
  void close_at_once();
  void check(int result) const;

  Place place_;
  Descriptor file_;
  Descriptor folder_;  ///< Holds the lock, if this is a directory.
  /// By device and inode: where in that directory a file with several names has its copy.
  std::map<std::pair<uint64_t, uint64_t>, std::string> copies_;
  uint64_t size_ = 0;
  bool kept_ = false;
};

}  // namespace dirwatch::deliver
