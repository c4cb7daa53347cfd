#pragma once

#include "watch/finisher.h"

namespace dirwatch {

/// Carries across the rename of a directory which of its files are being written. Where there is
/// no lease, nothing at the new name could tell.
class Uploads {
 public:
  Uploads(Workspace& work, Finisher& finisher) : work_(work), finisher_(finisher) {}

  // The two halves of one rename have the same cookie.
  void leave(Directory& top, uint32_t cookie);
  void arrive(Directory& top, uint32_t cookie);

 private:
  Workspace& work_;
  Finisher& finisher_;
  uint32_t cookie_ = 0;
  std::set<std::string> paths_;  ///< Below the directory that left.
};

}  // namespace dirwatch
