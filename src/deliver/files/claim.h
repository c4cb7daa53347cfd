#pragma once

#include "deliver/files/place.h"
#include "sys/mount.h"

namespace dirwatch::deliver {

/// The names that one job has the right to work on, so that no other dirwatch does.
///
/// A claim is a kernel lock on one byte of a private file, which each directory has for as long as
/// somebody works in it. The file itself will not do, since NFS locks only what is open for
/// writing, and SMB's locks would keep the command out. Each claim is taken twice. The command
/// inherits one lock, which so lasts until it ends, and the other ends with dirwatch.
class Claims {
 public:
  enum class Holder : uint8_t {
    Us,
    Other,   ///< A dirwatch that is alive.
    Orphan,  ///< A command whose dirwatch has died, or whoever clears up after one.
  };
  enum class Purpose : uint8_t {
    Handling,  ///< Where no lock can be had, a dirwatch that is alone does no harm without.
    Sharing,   ///< The same beside other dirwatches, for which that is an error.
    /// This takes only the lock that a command would inherit. It will not handle the file, so
    /// others have to wait for it as for an orphan, and must not leave the file to it.
    Recovery,
  };

  /// Each directory costs so many descriptors until the job ends.
  static constexpr size_t kDescriptors = 3;
  static constexpr std::string_view kLockFile = ".dirwatch-claim-all.part";

  explicit Claims(Purpose purpose) : purpose_(purpose) {}
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;
  ~Claims();

  /// Takes the claim unless somebody has it. Failures throw.
  Holder take(const Place& file, sys::Share share);
  /// Has the lock file of this directory stay when the job ends.
  void leave_file_in(std::string_view directory) { keeps_file_in_ = directory; }
  /// For the command to inherit.
  std::vector<int> descriptors() const;

  static bool is_lock_file(std::string_view name);
  /// Removes a lock file unless somebody is using it.
  static void clear(const Place& place, sys::Share share);

 private:
  struct LockFile {
    Place place;
    Descriptor own;
    Descriptor inherited;
  };
  class SmbDirectory;
  struct Directory {
    LockFile file;
    std::shared_ptr<SmbDirectory> smb{};
    std::map<int64_t, int64_t> held{};  ///< The start and length of each range.
  };

  static std::optional<LockFile> open(const Place& place);
  Holder lock(Directory& directory, FileOps::Range range) const;

  Purpose purpose_;
  std::string_view keeps_file_in_;
  std::map<std::string, Directory, std::less<>> directories_;
};

}  // namespace dirwatch::deliver
