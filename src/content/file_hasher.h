#pragma once

#include <atomic>
#include <memory>

#include "model/change.h"
#include "sys/fd.h"

namespace dirwatch {

/// What came of reading the file of a change.
struct Reading {
  enum class Result : uint8_t {
    Hashed,
    Reopened,    ///< Hashed, but it has a writer again, which may have only just truncated it.
    Outdated,    ///< The file is not that of the change any more, so a later change will follow.
    Gone,        ///< Or no longer a file.
    Unreadable,  ///< `error` says why.
  };

  Result result = Result::Gone;
  std::optional<ContentHash> hash{};
  int error = 0;
  FileStatus status{};  ///< From before the bytes were read.
};

/// Which file under the change's name is worth reading.
enum class Match : bool {
  SameVersion,
  SameSize,  ///< Programs set the mtime after the close, and save the same bytes twice.
};

/// Hashes files, or the targets of symlinks, for one thread. It blocks. A symlink below a PATH is
/// followed only with `follows_links`.
class FileHasher {
 public:
  /// Once `is_cancelled`, what it returns means nothing.
  FileHasher(const std::atomic<bool>& is_cancelled, bool follows_links)
      : is_cancelled_(is_cancelled), follows_links_(follows_links) {}

  Reading read(const Change& file, Match match);

 private:
  /// On some processors, the kernel takes three times as long to copy to an unaligned address.
  struct alignas(4096) Buffer : std::array<char, size_t{256} * 1024> {};

  bool enter_directory(const Change& file);
  Reading read_link(const Change& file, const std::string& name) const;
  Reading read_bytes(int fd, const sys::FileInfo& info);

  const std::atomic<bool>& is_cancelled_;
  const bool follows_links_;
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  /// Files come in runs from one directory, so the last one stays open.
  sys::Fd directory_;
  std::string directory_path_;
};

}  // namespace dirwatch
