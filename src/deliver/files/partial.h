#pragma once

#include <string>

#include "sys/fd.h"

namespace dirwatch {

/// A file that is written under a hidden name, to be renamed when it is whole. It is locked while
/// it lives, so that what a crash left can be told from what another dirwatch is writing.
/// Failures throw, and unless it is kept it is removed in the end.
class Partial {
 public:
  /// `tag` goes into the name, and says who may remove it as a leftover.
  Partial(const std::string& directory, std::string_view tag, mode_t mode = 0666);
  Partial(const Partial&) = delete;
  Partial& operator=(const Partial&) = delete;
  ~Partial();

  const std::string& path() const { return path_; }
  int fd() const { return file_.get(); }

  /// Becomes a symlink instead of a file.
  void link_to(const std::string& target);
  /// Throws if the file cannot grow. A command that met a full disk may not say so.
  void check_for_room() const;
  void sync() const;
  /// Syncs and closes it, so that nothing happens to it under its final name.
  void close();
  void keep() { kept_ = true; }
  /// Throws, with what errno says.
  [[noreturn]] void fail() const;

  static void remove_leftovers(const std::string& directory, std::string_view tag);

 private:
  std::string path_;
  sys::Fd file_;
  sys::Fd lock_;
  bool kept_ = false;
};

}  // namespace dirwatch
