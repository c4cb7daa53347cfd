#pragma once

#include <array>
#include <map>

#include "compat/watch_tree.h"

namespace dirwatch::compat {

/// What a listing causes, in this order.
constexpr std::array<uint32_t, 3> kListingEvents{IN_OPEN, IN_ACCESS, IN_CLOSE_NOWRITE};

/// Keeps this process's own looks at directories and files out of the stream. Events do not say
/// who caused them, so for each look one open and one close are taken away.
class OwnReads {
 public:
  /// Both the directory's own watch and its parent's hear of a listing.
  void note_listing(int wd, const Place& place);
  void note_open(const Place& file);

  /// `events` must have been read after the looks, which are then forgotten.
  void remove_from(KernelEvents& events);

 private:
  std::map<Place, uint32_t> expected_;
};

/// Whether the event is part of anyone's listing of any directory.
bool is_listing_event(const sys::InotifyEvent& event);

}  // namespace dirwatch::compat
