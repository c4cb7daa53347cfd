#include "deliver/files/seal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "deliver/files/private_name.h"

namespace dirwatch::deliver {
namespace {

constexpr mode_t kSealMode = S_ISVTX | S_IRUSR | S_IWUSR;
/// FAT has its mtimes in steps of two seconds.
constexpr Duration kCoarsestStep = 2s;

/// Only the fraction of its second goes into a seal. Release 1.2 gave its seals all of this time,
/// so theirs have the same fraction.
WallTime mark_for(uint64_t identity, uint32_t key, Seal::Verdict verdict) {
  constexpr uint64_t kSpan = uint64_t{1} << 59U;
  const uint64_t hash =
      lasting_hash(sys::formatted("{}/{}/{}", identity, key, verdict == Seal::Verdict::Failed));
  return WallTime(std::chrono::years(11)) + Duration(hash % kSpan);
}

/// Another name for a moment, which recovery clears like any seal that has no file.
Place spare_beside(const Place& seal) {
  const PrivateName name{
      .kind = PrivateName::Kind::Seal, .id = seal.files().new_id(), .original = "spare"};
  return seal.sibling(name.text());
}

/// Returns what the mount has made of it, or the error. One that allows no mtime is no error.
sys::FileInfo create_seal(const Place& place, WallTime mtime) {
  constexpr std::array kRefusals = {0, EPERM, EACCES, ENOSYS, EOPNOTSUPP, EINVAL};
  const Descriptor file = place.open(O_WRONLY | O_CREAT | O_EXCL, kSealMode);
  if (!file) return {.error = -file.get()};
  const int error = -place.files().set_mtime(file.get(), mtime);
  return std::ranges::count(kRefusals, error) > 0 ? file.stat() : sys::FileInfo{.error = error};
}

}  // namespace

uint32_t Seal::key_of(std::string_view name, const Stamp& stamp) {
  return static_cast<uint32_t>(lasting_hash(sys::formatted("{}/{}", name, digest_of(stamp))));
}

Seal::Seal(const Place& home, uint32_t key, const sys::FileInfo& inode,
           const FileSystem& file_system, Verdict verdict)
    : key(key) {
  // NFS has no birth times, but its inode numbers last.
  const uint64_t identity = file_system.is_remote && file_system.needs_new_inode()
                                ? inode.inode
                                : Stamp::of(inode, file_system).identity;
  mark = mark_for(identity, key, verdict);
  const PrivateName name{.kind = PrivateName::Kind::Seal,
                         .id = key,
                         .key = static_cast<uint32_t>(identity),
                         .number = verdict == Verdict::Failed,
                         .original = home.name()};
  place = home.sibling(name.text());
}

/// One that is there is replaced by a rename, so that a crash leaves the old proof or the new.
bool Seal::make() const {
  // Its mtime is the latest time up to now that has the same fraction of a second as the mark.
  const WallTime now = place.files().now();
  const WallTime mtime = now - Duration(nanosecond_part(now - mark.time_since_epoch()));
  if (create_seal(place, mtime).error != EEXIST) return true;
  const Place spare = spare_beside(place);
  if (create_seal(spare, mtime).error != 0 || spare.rename_over(place) != 0) spare.unlink();
  return false;
}

std::optional<WallTime> Seal::made_at() const {
  const sys::FileInfo seal = place.stat();
  if (!is_there(seal, place.path) || seal.type != FileType::File) return std::nullopt;
  const bool is_own = seal.owner == 0 || seal.owner == ::geteuid();
  const Duration off_mark(std::abs(nanosecond_part(seal.mtime) - nanosecond_part(mark)));
  if (is_own && (seal.permissions & S_ISVTX) != 0 && off_mark == 0s) return seal.ctime;

  // A mount may show one owner and one mode for all files, and round or ignore an mtime. A trial
  // shows what it makes of a seal, with the time that loses most by being rounded down.
  const WallTime wanted = std::chrono::floor<std::chrono::seconds>(place.files().now()) - 1s - 1ns;
  const Place trial = spare_beside(place);
  const sys::FileInfo model = create_seal(trial, wanted);
  trial.unlink();
  checked(-model.error, "cannot write in {}", sys::parent_of(trial.path));
  const bool is_alike = (is_own || seal.owner == model.owner) &&
                        (seal.permissions & S_ISVTX) == (model.permissions & S_ISVTX);
  // Where whole seconds leave no mark, a seal that was renamed later shows by its ctime.
  const Duration rounding = std::chrono::abs(model.mtime - wanted);
  const bool is_in_place = seal.ctime - seal.mtime < model.ctime - model.mtime + kCoarsestStep ||
                           std::chrono::abs(seal.mtime - mark) < kCoarsestStep;
  const bool is_for_this_file = rounding < 500ms ? off_mark <= rounding : is_in_place;
  return is_alike && is_for_this_file ? std::optional(seal.ctime) : std::nullopt;
}

Seal seal_of(const Place& home, const Source& source, const Place* at) {
  const bool is_folder = source.seen.info.type == FileType::Directory;
  const sys::FileInfo inode = is_folder ? (at != nullptr ? *at : home).stat() : source.seen.info;
  return {home, Seal::key_of(home.name(), source.stamp()), looked_at(inode, home.path),
          source.file.file_system, Seal::Verdict::Succeeded};
}

}  // namespace dirwatch::deliver
