#include "compat/unclosed_files.h"

#include <utility>

#include "sys/mount.h"

namespace dirwatch::compat {
namespace {

/// Few enough that the events which the looks themselves cause cannot fill the queue.
constexpr int kFilesPerSlice = 512;

/// One look can mislead both ways: a file exists a moment before its creator counts as a writer,
/// and a writer still counts for a moment after its close was announced.
constexpr Duration kSecondLook = 100ms;
constexpr Duration kLaterLooks = 1s;

}  // namespace

void UnclosedFiles::add(const Place& place, Instant now) {
  files_[place] = {.due = now};
  schedule_.emplace(now, place);
}

Instant UnclosedFiles::next_look() const {
  return schedule_.empty() ? kNever : schedule_.begin()->first;
}

void UnclosedFiles::look(Instant now) {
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
    if (!is_remote.contains(place.parent)) {
      is_remote[place.parent] = sys::is_remote(tree_.path(place.parent));
    }

    File& file = found->second;
    const sys::Probe seen = probe(place, is_remote[place.parent]);
    switch (judge(file, seen)) {
      case Verdict::Finished:
        file.has_writer = false;
        finished_.push_back(place);
        break;
      case Verdict::NotOurs: files_.erase(found); break;
      case Verdict::LookAgain:
        file = {.due = now + (file.looks == 0 ? kSecondLook : kLaterLooks),
                .looks = file.looks + 1,
                .has_writer = seen.writer == sys::Writer::Present,
                .info = seen.info};
        schedule_.emplace(file.due, place);
    }
  }
}

bool UnclosedFiles::note(const sys::InotifyEvent& event) {
  constexpr uint32_t kTakesAway = IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO;
  if (empty() || (event.mask & (kTakesAway | IN_CLOSE_WRITE | IN_CREATE)) == 0) return false;
  const auto file = files_.extract({event.wd, event.name});
  return file && (event.mask & kTakesAway) != 0 && !file.mapped().has_writer;
}

std::vector<Place> UnclosedFiles::take_finished() {
  std::erase_if(finished_, [&](const Place& place) { return files_.erase(place) == 0; });
  if (empty()) schedule_.clear();
  return std::exchange(finished_, {});
}

UnclosedFiles::Verdict UnclosedFiles::judge(const File& file, const sys::Probe& probe) {
  const bool has_waited = file.looks >= 2;
  // A missing file may only be below a directory whose rename is yet to be heard of.
  if (probe.info.error != 0 || probe.writer == sys::Writer::Present) {
    return has_waited ? Verdict::NotOurs : Verdict::LookAgain;
  }
  if (probe.info.type != sys::FileType::File) return Verdict::NotOurs;
  if (probe.writer == sys::Writer::None) {
    return probe.info.size > 0 || file.looks > 0 ? Verdict::Finished : Verdict::LookAgain;
  }
  if (file.looks == 0 || file.info.error != 0) return Verdict::LookAgain;
  // It was written to under the watch, so the kernel will tell of its close.
  if (probe.info.size != file.info.size) return Verdict::NotOurs;
  return has_waited && probe.info.mtime == file.info.mtime ? Verdict::Finished : Verdict::LookAgain;
}

sys::Probe UnclosedFiles::probe(const Place& place, bool is_remote) {
  const std::string path = tree_.path(place.parent) + place.name;
  if (is_remote) return {sys::Writer::Unknown, sys::stat_path(path, sys::Follow::No)};
  own_reads_.note_open(place);
  return sys::probe_writer(path, sys::Follow::No);
}

}  // namespace dirwatch::compat
