#include "compat/unclosed_files.h"

#include <algorithm>

#include "model/finished.h"
#include "sys/mount.h"

namespace dirwatch::compat {
namespace {

/// Few enough that the events which the looks themselves cause cannot fill the queue.
constexpr int kFilesPerSlice = 512;

/// A writer still counts for a moment after its close was announced, and a missing file may only be
/// below a directory whose rename is yet to be heard of. Either is believed after this time.
constexpr Duration kPatience = 1s;

}  // namespace

void UnclosedFiles::add(const Place& place, Instant now) {
  if (empty()) schedule_.clear();
  files_[place] = {.due = now, .added = now, .quiet_since = now};
  schedule_.emplace(now, place);
}

Instant UnclosedFiles::next_look() const {
  return empty() || schedule_.empty() ? kNever : schedule_.begin()->first;
}

std::vector<Place> UnclosedFiles::look(Instant now) {
  std::vector<Place> finished;
  std::map<int, bool> is_remote;
  for (int count = 0; count < kFilesPerSlice && next_look() <= now; ++count) {
    const auto next = schedule_.extract(schedule_.begin());
    const Place& place = next.mapped();
    const auto found = files_.find(place);
    if (found == files_.end() || found->second.due != next.key()) continue;
    if (tree_.find(place.parent) == nullptr) {
      files_.erase(found);
      continue;
    }
    const std::string directory = tree_.path(place.parent);
    const auto [mount, is_new] = is_remote.try_emplace(place.parent);
    if (is_new) mount->second = sys::mount_of(directory).is_remote();
    if (!mount->second) tree_.hide_own(place, kOpenAndClose);
    const std::string path = directory + place.name;
    const sys::Probe seen = mount->second
                                ? sys::Probe{.info = sys::stat_path(path, sys::Follow::No)}
                                : sys::probe_writer(path.c_str(), sys::Follow::No);

    File& file = found->second;
    const bool is_comparable = file.info.error == 0 && seen.info.error == 0;
    // A file that is written to under the watch will get its close from the kernel.
    const bool grew =
        is_comparable && seen.writer == sys::Writer::Unknown && seen.info.size != file.info.size;
    if (!is_comparable || seen.info.mtime != file.info.mtime) file.quiet_since = now;
    file.has_writer = seen.writer == sys::Writer::Present;
    file.info = seen.info;
    const bool is_out_of_reach = seen.info.error != 0 || file.has_writer;
    Evidence evidence = Evidence::of(seen, FileSystem{}, LastSeen::Nothing, now - file.quiet_since);
    evidence.is_placeholder = false;
    const Verdict verdict = judge(evidence);
    if (is_out_of_reach ? now - file.added >= kPatience
                        : grew || seen.info.type != FileType::File) {
      files_.erase(found);
    } else if (verdict.finished() && !is_out_of_reach) {
      finished.push_back(place);
    } else {
      file.due = now + std::clamp<Duration>(verdict.wait, 2 * kFirstLook, kPatience);
      schedule_.emplace(file.due, place);
    }
  }
  return finished;
}

bool UnclosedFiles::note(const sys::InotifyEvent& event) {
  constexpr uint32_t kTakesAway = IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO;
  if (empty() || (event.mask & (kTakesAway | IN_CLOSE_WRITE | IN_CREATE)) == 0) return false;
  const auto file = files_.extract({event.wd, event.name});
  return file && (event.mask & kTakesAway) != 0 && !file.mapped().has_writer;
}

}  // namespace dirwatch::compat
