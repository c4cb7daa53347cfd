#pragma once

#include <mutex>

#include "deliver/files/place.h"
#include "deliver/files/source.h"

namespace dirwatch {

/// A directory that files are put into. Safe to use from several threads; failures throw.
class Destination {
 public:
  /// Creates it, tests it for writing, and removes what a crash left in it.
  Destination(std::string path, std::string_view option);

  const std::string& path() const { return path_; }
  /// Tells it which PATHs are watched, without symlinks. Throws if it is one of them.
  void set_inputs(const std::vector<std::string>& real_paths);

  std::unique_ptr<Partial> make_partial(mode_t mode) const;
  /// Throws if the place would be outside the destination, or on a watched input.
  Place place_for(std::string_view relative) const;

  /// Moves the file here, to its path below its PATH or a numbered one. If it turns out not to be
  /// the version in the event, it stays where it is, and the result says why.
  Condition take(const Event& file, const Worker& worker) const;

 private:
  void create() const;
  Condition take_by_copy(const Event& file, Place& place, const Worker& worker) const;

  std::string path_;
  std::string real_;
  std::string_view option_;
  mutable std::mutex mutex_;
  std::vector<std::string> inputs_;  ///< The PATHs inside it.
};

}  // namespace dirwatch
