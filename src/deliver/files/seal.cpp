#include "deliver/files/seal.h"

#include <sys/stat.h>
#include <unistd.h>

#include "deliver/files/private_name.h"
#include "deliver/files/temporary_file.h"

namespace dirwatch::deliver {
namespace {

constexpr mode_t kSealMode = S_ISVTX | S_IRUSR | S_IWUSR;

/// A time between 1981 and 1998, which FAT can hold too.
WallTime mark_for(uint64_t identity, uint32_t key, Seal::Verdict verdict) {
  constexpr uint64_t kSpan = uint64_t{1} << 59U;
  const uint64_t hash =
      lasting_hash(sys::formatted("{}/{}/{}", identity, key, verdict == Seal::Verdict::Failed));
  return WallTime(std::chrono::years(11)) + Duration(hash % kSpan);
}

}  // namespace

uint32_t Seal::key_of(std::string_view name, const Stamp& stamp) {
  return static_cast<uint32_t>(lasting_hash(sys::formatted("{}/{}", name, digest_of(stamp))));
}

/// NFS has no birth times, but its inode numbers last.
Seal::Seal(const Place& home, uint32_t key, const sys::FileInfo& inode,
           const FileSystem& file_system, Verdict verdict)
    : place_(home.sibling(
          PrivateName{.phase = PrivateName::Phase::Seal, .id = key, .original = home.name()}
              .text())),
      key_(key),
      mark_(mark_for(file_system.is_remote && file_system.needs_new_inode()
                         ? inode.inode
                         : Stamp::of(inode, file_system).identity,
                     key, verdict)) {}

void Seal::make() const {
  place_.unlink();
  const Descriptor file = place_.open(O_WRONLY | O_CREAT | O_EXCL, kSealMode);
  if (file) place_.files().set_mtime(file.get(), mark_);
}

std::optional<WallTime> Seal::made_at() const {
  const sys::FileInfo seal = place_.stat();
  if (sys::is_absent(seal.error)) return std::nullopt;
  checked(-seal.error, "cannot look at {}", place_.path);
  if (seal.type != FileType::File) return std::nullopt;
  const bool is_own = seal.owner == 0 || seal.owner == ::geteuid();
  if (is_own && (seal.permissions & S_ISVTX) != 0 && seal.mtime == mark_) return seal.ctime;

  // A mount may show one owner and one mode for all files, and round or ignore an mtime. A trial
  // shows what it makes of a seal. That has another time, so that nobody can rename it into one.
  constexpr Duration kShift = 7 * 24h;
  const TemporaryFile trial(place_, "trial", kSealMode);
  place_.files().set_mtime(trial.fd(), mark_ - kShift);
  const sys::FileInfo model = place_.files().stat(trial.fd(), "", sys::Follow::No);
  checked(-model.error, "cannot look at {}", trial.place().path);
  const bool keeps_mtimes = std::chrono::abs(model.mtime - mark_) < 2 * kShift;
  const bool is_alike = (is_own || seal.owner == model.owner) &&
                        (seal.permissions & S_ISVTX) == (model.permissions & S_ISVTX) &&
                        (!keeps_mtimes || seal.mtime == model.mtime + kShift);
  return is_alike ? std::optional(seal.ctime) : std::nullopt;
}

Seal seal_of(const Place& home, const Source& source) {
  const sys::FileInfo& info = source.seen.info;
  const FileSystem& file_system = source.file.file_system;
  return {home, Seal::key_of(home.name(), Stamp::of(info, file_system)),
          info.type == FileType::Directory ? home.stat() : info, file_system,
          Seal::Verdict::Succeeded};
}

}  // namespace dirwatch::deliver
