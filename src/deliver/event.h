#pragma once

#include "model/change.h"

namespace dirwatch {

/// A change on its way through a handler.
struct Event : Change {
  bool silent = false;
  WallTime former_mtime{};

  bool is_for_user() const { return !silent && kind != EventKind::ScanEnd; }
};

}  // namespace dirwatch
