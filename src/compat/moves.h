#pragma once

#include <optional>
#include <unordered_map>

#include "compat/watch_tree.h"

namespace dirwatch::compat {

/// Works out where a watched directory was moved to.
///
/// A rename queues MOVED_FROM, then MOVED_TO if the destination is watched, then MOVE_SELF, all
/// while the old parent is locked. So by MOVE_SELF it is certain which directory moved, and whether
/// it left. Pairing the first two alone would need a timer, and would trust a name that may since
/// have passed to another directory.
class Moves {
 public:
  struct Move {
    std::string name;
    uint32_t cookie = 0;
    std::optional<Place> to{};  ///< None if it went where nothing is watched.
  };

  /// Must see every event, in order.
  void note(const sys::InotifyEvent& event);

  /// The move that a MOVE_SELF of the directory at `from` completes.
  std::optional<Move> take(const Place& from);

 private:
  std::unordered_map<int, Move> latest_by_parent_;
};

}  // namespace dirwatch::compat
