#include "content/file_hasher.h"

#include <fcntl.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "sys/path_walk.h"

namespace dirwatch {
namespace {

/// The seed for a symlink, so that it differs from a file that holds its target.
constexpr uint64_t kSymlinkSeed = 1;

Reading hashed(XXH128_hash_t hash, const sys::FileInfo& before) {
  return {Reading::Result::Hashed,
          ContentHash{hash.high64, hash.low64},
          0,
          {before.ctime, before.access()}};
}

Reading failure(int error) {
  const bool is_gone = sys::is_absent(error) || error == ELOOP;
  return {is_gone ? Reading::Result::Gone : Reading::Result::Unreadable, {}, error};
}

}  // namespace

Reading FileHasher::read(const Change& file, Match match) {
  constexpr int kTries = 3;
  const std::string name(file.name());
  // A try is repeated if the file changes during it, or if the directory that was still open may
  // have been replaced.
  for (int tries = 0; tries < kTries; ++tries, directory_.close()) {
    if (file.type == FileType::Symlink) directory_.close();
    const bool was_open = directory_ && directory_path_ == file.directory();
    if (!was_open && !enter_directory(file)) return failure(errno);
    if (file.type == FileType::Symlink) return read_link(file, name);

    const sys::Follow follow = follows_links_ ? sys::Follow::Yes : file.follow();
    const sys::Fd fd = sys::open_to_read(name.c_str(), follow, directory_.get());
    const sys::FileInfo info = fd ? sys::stat_fd(fd.get()) : sys::FileInfo{.error = errno};
    const Stamp found = Stamp::of(info, file.file_system);
    const bool is_same_version = found.same_version(file.stamp);
    if (!is_same_version && was_open) continue;
    if (info.error != 0) return failure(info.error);
    if (info.type != FileType::File) return {Reading::Result::Gone};
    if (match == Match::SameVersion ? !is_same_version : found.size != file.stamp.size) {
      return {Reading::Result::Outdated};
    }
    Reading reading = read_bytes(fd.get(), info);
    // The watcher has just looked for the writer of a file that it has found by looking.
    if (reading.hash && file.may_probe && file.kind != EventKind::Existing &&
        sys::probe_writer(name.c_str(), follow, directory_.get()).writer == sys::Writer::Present) {
      reading.result = Reading::Result::Reopened;
    }
    if (Stamp::of(sys::stat_fd(fd.get()), file.file_system).same_version(found)) return reading;
  }
  return {Reading::Result::Outdated};
}

bool FileHasher::enter_directory(const Change& file) {
  directory_path_ = file.directory();
  const std::string top(file.is_root || follows_links_ ? file.directory() : file.root());
  directory_ = sys::open_stepwise(sys::open_file(top, O_PATH | O_DIRECTORY),
                                  file.directory().substr(top.size()), sys::open_at);
  return static_cast<bool>(directory_);
}

Reading FileHasher::read_link(const Change& file, const std::string& name) const {
  const std::string target = sys::read_link(name, directory_.get());
  if (target.empty()) return failure(errno == EINVAL ? ENOENT : errno);
  const sys::FileInfo info = sys::stat_at(directory_.get(), name.c_str(), sys::Follow::No);
  if (!Stamp::of(info, file.file_system).same_version(file.stamp)) return {Reading::Result::Gone};
  return hashed(XXH3_128bits_withSeed(target.data(), target.size(), kSymlinkSeed), info);
}

Reading FileHasher::read_bytes(int fd, const sys::FileInfo& info) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (uint64_t done = 0; done < info.size && !is_cancelled_;) {
    const ssize_t got = ::read(fd, buffer_->data(), buffer_->size());
    if (got < 0) return {Reading::Result::Unreadable, {}, errno};
    if (got == 0) break;
    XXH3_128bits_update(&state, buffer_->data(), static_cast<size_t>(got));
    done += static_cast<size_t>(got);
  }
  return hashed(XXH3_128bits_digest(&state), info);
}

}  // namespace dirwatch
