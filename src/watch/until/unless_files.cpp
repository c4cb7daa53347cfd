#include "watch/until/unless_files.h"

#include "sys/error.h"
#include "watch/disk/location.h"

namespace dirwatch {
namespace {

constexpr Duration kTimeBetweenUnlessLooks = 200ms;

/// The client of a share remembers that a name was missing, and locate() makes it ask again. A
/// symlink that leads nowhere is as good a sign as any other file.
sys::FileInfo look_for(Kernel& kernel, const std::string& path) {
  const Location location = locate(kernel, path);
  if (location.error != 0 && !location.is_dangling) return {.error = location.error};
  return kernel.stat(path, location.is_dangling ? sys::Follow::No : sys::Follow::Yes,
                     sys::Cache::Bypass);
}

}  // namespace

void UnlessFiles::step(Instant now, const std::shared_ptr<Kernel>& kernel) {
  if (const std::optional<Sightings> sightings = job_.take()) {
    if (awaits_first_look()) first_ = *sightings;
    sign_ = sign_in(*sightings);
    stage_ = awaits_last_look() || !sign_.empty() ? Stage::Over : Stage::Waiting;
    due_ = now + kTimeBetweenUnlessLooks;
  }
  if (now < next_step()) return;
  job_.start(kernel, [kernel, paths = options_.unless_files] {
    Sightings sightings;
    for (const std::string& path : paths) sightings.push_back(look_for(*kernel, path));
    return sightings;
  });
}

void UnlessFiles::look_finally() {
  if (stage_ == Stage::Over) return;
  stage_ = Stage::LastLook;
  job_ = {};
  due_ = {};
}

/// A directory may be closed to others for a while, as it is being made. But a wait must not pass
/// without a sight of the place, so at the last look an error is a sign too.
std::string UnlessFiles::sign_in(const Sightings& sightings) const {
  for (size_t i = 0; i < sightings.size(); ++i) {
    const std::string& path = options_.unless_files[i];
    const sys::FileInfo& info = sightings[i];
    const bool was_seen_written =
        !first_.empty() && (sys::is_absent(first_[i].error) || first_[i].size != info.size);
    if (info.error == 0 && !options_.stat_filter.is_too_early(info.ctime, was_seen_written)) {
      return path + " exists";
    }
    if (info.error != 0 && !sys::is_absent(info.error) && awaits_last_look()) {
      return sys::formatted("cannot tell whether {} exists: {}", path, sys::describe(info.error));
    }
  }
  return {};
}

}  // namespace dirwatch
