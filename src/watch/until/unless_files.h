#pragma once

#include "sys/background.h"
#include "watch/disk/kernel.h"
#include "watch/options.h"

namespace dirwatch {

/// Looks for the files of --unless: before the watching starts, again and again while it lasts, and
/// after it has ended. They may be anywhere, also where inotify is blind or a directory may be
/// searched and not read, so they are looked for by name and not watched.
class UnlessFiles {
 public:
  explicit UnlessFiles(const WatchOptions& options)
      : options_(options), stage_(options.unless_files.empty() ? Stage::Over : Stage::FirstLook) {}

  void step(Instant now, const std::shared_ptr<Kernel>& kernel);
  Instant next_step() const { return stage_ == Stage::Over || job_.running() ? kNever : due_; }
  /// Drops the look that is under way, which may be outdated, for one that begins after this call.
  void look_finally();

  bool awaits_first_look() const { return stage_ == Stage::FirstLook; }
  bool awaits_last_look() const { return stage_ == Stage::LastLook; }
  /// Why the wait is to be given up. Empty as long as it is not.
  const std::string& sign() const { return sign_; }

 private:
  enum class Stage : uint8_t { FirstLook, Waiting, LastLook, Over };
  using Sightings = std::vector<sys::FileInfo>;  ///< One for each file.

  std::string sign_in(const Sightings& sightings) const;

  const WatchOptions& options_;
  Stage stage_;
  sys::Background<Sightings> job_;
  Instant due_{};
  Sightings first_;
  std::string sign_;
};

}  // namespace dirwatch
