#pragma once

#include "deliver/files/mover.h"

namespace dirwatch::deliver {

/// Brings files back from the destination that they were moved to. Failures throw.
class Restorer {
 public:
  Restorer(Resolver& resolver, const Companions& companions, const std::atomic<bool>& cancelled)
      : resolver_(resolver), companions_(companions), cancelled_(cancelled) {}

  /// Brings a guess back if it has grown. Otherwise it stands, or is over.
  Moves review(const Guess& guess, const Destination& at);
  /// Brings a file back, with its companions.
  Moves restore(const Change& file, const std::string& moved_to, const Destination& from);

 private:
  std::vector<std::pair<uint32_t, Place>> members_at(const Change& moved, const Destination& at);

  Resolver& resolver_;
  const Companions& companions_;
  const std::atomic<bool>& cancelled_;
};

void tell_of_growth(const Change& file);

}  // namespace dirwatch::deliver
