#pragma once

#include <memory>
#include <span>

#include "sys/file.h"

namespace dirwatch {

/// A file that is open for reading. It stays with its inode wherever that is moved.
class OpenFile {
 public:
  virtual ~OpenFile() = default;

  /// Its details, past any cache, or the error that kept it from being opened.
  virtual sys::FileInfo info() = 0;
  /// Returns how many bytes there were, or minus the errno value.
  virtual int64_t read(uint64_t offset, std::span<char> buffer) = 0;
};

/// How --until gets inside a file or a socket. Every call may block, so only jobs make them.
class Opener {
 public:
  virtual ~Opener() = default;

  virtual std::unique_ptr<OpenFile> open(const std::string& path, sys::Follow follow) = 0;
  /// Connects to a Unix socket and hangs up. Returns 0 or an errno value.
  virtual int connect(const std::string& path) = 0;
};

std::shared_ptr<Opener> linux_opener();

}  // namespace dirwatch
