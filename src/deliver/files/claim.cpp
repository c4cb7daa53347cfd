#include "deliver/files/claim.h"

#include <algorithm>
#include <array>

#include "deliver/files/private_name.h"

namespace dirwatch::deliver {
namespace {

using Lock = FileOps::Lock;

constexpr std::string_view kLockPrefix = ".dirwatch-claim-";
constexpr mode_t kForEveryone = 0666;  // The other dirwatches may run as other users.

/// Each user of a lock file has a shared lock here, and whoever removes the file has it alone.
constexpr FileOps::Range kUsers{0, 1};
/// The offsets of names, which come after that. Twice as many fit in an old server's 31 bits.
constexpr int64_t kOffsets = int64_t{1} << 29U;
constexpr int64_t kFirstOwn = 1;
constexpr int64_t kFirstInherited = kFirstOwn + kOffsets;
/// The kernel keeps a file's locks in a list, so a large batch would take quadratic time. After
/// this many names, it locks the whole bucket of offsets that a name falls in.
constexpr size_t kMostSingleLocks = 256;
constexpr int64_t kBucketSize = kOffsets / 1024;

/// The errors of a directory that has no locks, or takes no new file.
constexpr std::array kLasting = {ENOLCK, ENOSYS, EOPNOTSUPP, EINVAL, EACCES, EPERM,
                                 EROFS,  ENOSPC, EDQUOT,     ELOOP,  EISDIR, ENXIO};

int set_lock(const Descriptor& file, Lock lock, FileOps::Range range = {}) {
  return file ? file.files().lock(file.get(), lock, range) : file.get();
}

/// Whoever removes a lock file does so under a lock, so a file that is open may have lost its name.
bool has_its_name(const Descriptor& file, const Place& place) {
  const sys::FileInfo named = place.stat();
  return named.error == 0 && named.inode == file.stat().inode;
}

Descriptor open_existing(const Place& place) {
  return place.open(O_RDWR | O_NOFOLLOW | O_NONBLOCK);
}

void remove_if_unused(const Descriptor& file, const Place& place) {
  if (set_lock(file, Lock::Exclusive, kUsers) == 0 && has_its_name(file, place)) place.unlink();
}

}  // namespace

/// The jobs of this process that work in one directory on SMB.
///
/// Linux gives all who open a file there one handle on the server, and the locks belong to that.
/// Closing any descriptor ends all the locks of its process, and unlocking a range ends those of
/// every process. So a job unlocks only what it has locked, and leaves its descriptors open for the
/// next job. The last one to leave closes them all.
class Claims::SmbDirectory {
 public:
  std::optional<LockFile> enter(const Place& place) {
    const std::lock_guard lock(mutex_);
    std::optional<LockFile> file;
    if (!spare_.empty() && has_its_name(spare_.back().own, place)) {
      file = std::move(spare_.back());
      spare_.pop_back();
    } else {
      file = open(place);
    }
    if (file) ++jobs_;
    return file;
  }

  void leave(LockFile file) {
    const std::lock_guard lock(mutex_);
    if (--jobs_ > 0) return spare_.push_back(std::move(file));
    spare_.clear();
    file.inherited.close();
    remove_if_unused(file.own, file.place);
    file.own.close();
  }

  void clear(const Place& place) {
    const std::lock_guard lock(mutex_);
    if (jobs_ == 0) remove_if_unused(open_existing(place), place);
  }

 private:
  std::mutex mutex_;
  size_t jobs_ = 0;
  std::vector<LockFile> spare_;
};

/// The command may have left a daemon that has the descriptor, so closing is not enough.
Claims::~Claims() {
  for (auto& [path, directory] : directories_) {
    LockFile& file = directory.file;
    if (directory.smb) {
      for (const auto& [start, length] : directory.held) {
        set_lock(file.inherited, Lock::None, {kFirstInherited + start, length});
        if (purpose_ == Purpose::Recovery) continue;
        set_lock(file.own, Lock::None, {kFirstOwn + start, length});
      }
      directory.smb->leave(std::move(file));
      continue;
    }
    set_lock(file.inherited, Lock::None);
    file.inherited.close();
    set_lock(file.own, Lock::None);
    if (path == keeps_file_in_) continue;
    remove_if_unused(file.own, file.place);
    set_lock(file.own, Lock::None);
  }
}

/// Others make and remove the lock file all the while, so it may take a few tries to get hold of.
/// Empty if it has been removed and is still in use: SMB then keeps its name, and lets nobody in.
std::optional<Claims::LockFile> Claims::open(const Place& place) {
  constexpr int kTries = 200;
  int result = 0;
  for (int tries = 0; tries < kTries; ++tries) {
    if (tries > 1) place.files().pause(1ms);
    Descriptor inherited = place.open(O_RDWR | O_CREAT | O_EXCL, kForEveryone);
    const bool is_new = inherited.get() != -EEXIST;
    if (inherited) place.files().set_mode(inherited.get(), kForEveryone);
    if (!is_new) inherited = open_existing(place);

    result = set_lock(inherited, Lock::Shared, kUsers);
    if (result == 0) {
      Descriptor own = open_existing(place);
      result = own ? -ESTALE : own.get();
      if (own && has_its_name(inherited, place)) {
        return LockFile{place, std::move(own), std::move(inherited)};
      }
    }
    if (result == -EAGAIN || result == -ESTALE || (result == -ENOENT && (inherited || !is_new))) {
      if (result == -ENOENT && tries == kTries - 1) return std::nullopt;
      continue;
    }
    // Its maker has yet to open it to others, or a writer has put something else under its name.
    const bool is_in_the_way = !is_new && !inherited && !sys::is_shortage(-result);
    if (is_in_the_way && tries == kTries / 2) place.unlink();
    if (is_in_the_way) continue;
    if (is_new && inherited) place.unlink();
    break;
  }
  checked(result, "cannot take a lock in {}", sys::parent_of(place.path));
  return std::nullopt;
}

Claims::Holder Claims::lock(Directory& directory, FileOps::Range range) const {
  // An SMB server would refuse a lock that the job has already.
  const auto held = directory.held.find(range.start);
  if (held != directory.held.end() && held->second >= range.length) return Holder::Us;
  const LockFile& file = directory.file;
  const auto is_taken = [&](const Descriptor& by, int64_t first) {
    const int result = set_lock(by, Lock::Exclusive, {first + range.start, range.length});
    if (result != -EAGAIN)
      checked(result, "cannot take a lock in {}", sys::parent_of(file.place.path));
    return result == -EAGAIN;
  };
  const bool takes_both = purpose_ != Purpose::Recovery;
  if (takes_both && is_taken(file.own, kFirstOwn)) return Holder::Other;
  if (is_taken(file.inherited, kFirstInherited)) {
    if (takes_both) set_lock(file.own, Lock::None, {kFirstOwn + range.start, range.length});
    return Holder::Orphan;
  }
  directory.held[range.start] = range.length;
  return Holder::Us;
}

Claims::Holder Claims::take(const Place& file, sys::Share share) try {
  const std::string_view path = sys::parent_of(file.path);
  if (!directories_.contains(path)) {
    const Place place = file.sibling(kLockFile);
    const auto smb = share == sys::Share::Smb ? shared_at<SmbDirectory>(place.path) : nullptr;
    std::optional<LockFile> opened = smb ? smb->enter(place) : open(place);
    // Nobody is known to have this file, so it is to be waited for and not left to another.
    if (!opened) return Holder::Orphan;
    directories_.emplace(path, Directory{std::move(*opened), smb});
  }
  Directory& directory = directories_.find(path)->second;
  const auto offset =
      static_cast<int64_t>(lasting_hash(PrivateName::head_of(file.name())) % kOffsets);
  const FileOps::Range bucket{offset - offset % kBucketSize, kBucketSize};
  const bool is_large = directory.held.size() >= kMostSingleLocks;
  return is_large && lock(directory, bucket) == Holder::Us ? Holder::Us
                                                           : lock(directory, {offset, 1});
} catch (const FileError& error) {
  if (purpose_ == Purpose::Sharing || std::ranges::count(kLasting, error.code) == 0) throw;
  return Holder::Us;
}

std::vector<int> Claims::descriptors() const {
  std::vector<int> all;
  all.reserve(directories_.size());
  for (const auto& [path, directory] : directories_) all.push_back(directory.file.inherited.get());
  return all;
}

bool Claims::is_lock_file(std::string_view name) {
  return name.starts_with(kLockPrefix);
}

void Claims::clear(const Place& place, sys::Share share) {
  if (share == sys::Share::Smb) return shared_at<SmbDirectory>(place.path)->clear(place);
  const Descriptor file = open_existing(place);
  remove_if_unused(file, place);
  set_lock(file, Lock::None);
}

}  // namespace dirwatch::deliver
