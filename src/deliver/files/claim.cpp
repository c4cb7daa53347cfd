#include "deliver/files/claim.h"

#include "deliver/files/private_name.h"
#include "model/own_names.h"

namespace dirwatch::deliver {
namespace {

constexpr std::string_view kClaimPrefix = ".dirwatch-claim-";

}  // namespace

std::unique_ptr<Claim> Claim::take(const Place& file) {
  return lock(file.sibling(
      sys::formatted("{}{:016x}{}", kClaimPrefix, lasting_hash(file.name()), kPartialSuffix)));
}

void Claim::clear(const Place& place) {
  if (place.name().starts_with(kClaimPrefix) && place.exists()) lock(place);
}

std::unique_ptr<Claim> Claim::lock(const Place& place) {
  Descriptor file = place.open(O_RDWR | O_CREAT | O_EXCL, 0666);
  if (file) place.files().set_mode(file.get(), 0666);  // The others may run as other users.
  if (file.get() == -EEXIST) {
    file = place.open(O_RDWR | O_NOFOLLOW | O_NONBLOCK);
    if (file.get() == -EACCES) return nullptr;
  }
  // Another dirwatch has just finished, and has removed its claim or pruned the whole directory.
  if (file.get() == -ENOENT) return nullptr;
  const int result = file ? place.files().lock(file.get(), FileOps::Lock::Descriptor) : file.get();
  if (result == -EAGAIN || result == -ESTALE) return nullptr;
  if (result < 0 && file) place.unlink();
  checked(result, "cannot take a lock for --shared in {}", sys::parent_of(place.path));
  // Whoever had the lock removed the file before letting go, so this may be one that nobody sees.
  const sys::FileInfo named = place.stat();
  if (named.error != 0 || named.inode != file.stat().inode) return nullptr;
  return std::make_unique<Claim>(place, std::move(file));
}

}  // namespace dirwatch::deliver
