#include "compat/own_reads.h"

namespace dirwatch::compat {
namespace {

constexpr uint32_t kOpenAndClose = IN_OPEN | IN_CLOSE_NOWRITE;
constexpr uint32_t kReads = kOpenAndClose | IN_ACCESS;

}  // namespace

void OwnReads::note_listing(int wd, const Place& place) {
  expected_[{wd, ""}] = expected_[place] = kReads;
}

void OwnReads::note_open(const Place& file) {
  expected_[file] = kOpenAndClose;
}

void OwnReads::remove_from(KernelEvents& events) {
  if (expected_.empty()) return;
  std::erase_if(events, [&](const sys::InotifyEvent& event) {
    if ((event.mask & kReads) == 0) return false;
    const auto look = expected_.find({event.wd, event.name});
    if (look == expected_.end() || (look->second & event.mask) == 0) return false;
    // One listing is any number of accesses.
    look->second &= ~(event.mask & kOpenAndClose);
    return true;
  });
  expected_.clear();
}

bool is_listing_event(const sys::InotifyEvent& event) {
  return (event.mask & IN_ISDIR) != 0 && (event.mask & kReads) != 0;
}

}  // namespace dirwatch::compat
