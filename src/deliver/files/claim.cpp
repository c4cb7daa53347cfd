#include "deliver/files/claim.h"

#include <algorithm>
#include <array>

#include "deliver/files/private_name.h"

namespace dirwatch::deliver {
namespace {

using Lock = FileOps::Lock;

constexpr std::string_view kLockPrefix = ".dirwatch-claim-";
constexpr std::string_view kLockFile = ".dirwatch-claim-all.part";
constexpr mode_t kForEveryone = 0666;  // The other dirwatches may run as other users.

/// Each user of a lock file has a shared lock here, and whoever removes the file has it alone.
constexpr FileOps::Range kUsers{0, 1};
/// The offsets of names, which come after that. Twice as many fit in an old server's 31 bits.
constexpr int64_t kOffsets = int64_t{1} << 29U;
/// The kernel keeps a file's locks in a list, so a large batch would take quadratic time. After
/// this many names, it locks the whole bucket of offsets that a name falls in.
constexpr size_t kMostSingleLocks = 256;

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

/// The command may have left a daemon that has the descriptor, so closing is not enough.
Claims::~Claims() {
  for (auto& [path, directory] : directories_) {
    set_lock(directory.inherited, Lock::None);
    directory.inherited.close();
    set_lock(directory.own, Lock::None);
    remove_if_unused(directory.own, directory.place);
    set_lock(directory.own, Lock::None);
  }
}

/// Others make and remove the lock file all the while, so it may take a few tries to get hold of.
Claims::Directory Claims::enter(const Place& place) {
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
        return {place, std::move(own), std::move(inherited)};
      }
    }
    if (result == -EAGAIN || result == -ESTALE || (result == -ENOENT && (inherited || !is_new))) {
      continue;
    }
    // Its maker has yet to open it to others, or a writer has put something else under its name.
    const bool is_in_the_way = !is_new && !inherited && !sys::is_shortage(-result);
    if (is_in_the_way && tries == kTries / 2) place.unlink();
    if (is_in_the_way) continue;
    if (is_new && inherited) place.unlink();
    break;
  }
  throw FileError(-result, sys::formatted("cannot take a lock in {}", sys::parent_of(place.path)));
}

Claims::Holder Claims::lock(const Directory& directory, FileOps::Range range) const {
  const auto is_taken = [&](const Descriptor& file, int64_t first) {
    const int result = set_lock(file, Lock::Exclusive, {first + range.start, range.length});
    if (result != -EAGAIN) {
      checked(result, "cannot take a lock in {}", sys::parent_of(directory.place.path));
    }
    return result == -EAGAIN;
  };
  if (purpose_ == Purpose::Handling && is_taken(directory.own, 1)) return Holder::Other;
  if (!is_taken(directory.inherited, 1 + kOffsets)) return Holder::Us;
  set_lock(directory.own, Lock::None, {1 + range.start, range.length});
  return Holder::Orphan;
}

Claims::Holder Claims::take(const Place& file) {
  auto found = directories_.find(sys::parent_of(file.path));
  if (found == directories_.end()) {
    found = directories_.emplace(sys::parent_of(file.path), enter(file.sibling(kLockFile))).first;
  }
  Directory& directory = found->second;
  constexpr int64_t kBucketSize = kOffsets / int64_t{kBuckets};
  const auto offset =
      static_cast<int64_t>(lasting_hash(PrivateName::head_of(file.name())) % kOffsets);
  const auto bucket = static_cast<size_t>(offset / kBucketSize);
  if (!directory.buckets[bucket] && ++directory.names > kMostSingleLocks) {
    directory.buckets[bucket] =
        lock(directory, {offset - offset % kBucketSize, kBucketSize}) == Holder::Us;
  }
  return directory.buckets[bucket] ? Holder::Us : lock(directory, {offset, 1});
}

std::vector<int> Claims::descriptors() const {
  std::vector<int> all;
  all.reserve(directories_.size());
  for (const auto& [path, directory] : directories_) all.push_back(directory.inherited.get());
  return all;
}

bool Claims::is_lasting(int error) {
  constexpr std::array kLasting = {ENOLCK, ENOSYS, EOPNOTSUPP, EINVAL, EACCES, EPERM,
                                   EROFS,  ENOSPC, EDQUOT,     ELOOP,  EISDIR, ENXIO};
  return std::ranges::count(kLasting, error) > 0;
}

bool Claims::is_lock_file(std::string_view name) {
  return name.starts_with(kLockPrefix);
}

void Claims::clear(const Place& place) {
  const Descriptor file = open_existing(place);
  remove_if_unused(file, place);
  set_lock(file, Lock::None);
}

}  // namespace dirwatch::deliver
