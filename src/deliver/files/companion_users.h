#pragma once

#include <mutex>
#include <unordered_map>

#include "deliver/files/companions.h"
#include "deliver/files/source.h"

namespace dirwatch::deliver {

/// Says when a companion that several files can have in common may leave: with the last of them.
///
/// A file that needs it may be unfinished, have failed, or be in another dirwatch's hands, so only
/// the directory knows them all. Listing that for each file would take quadratic time, so a listing
/// serves for a time that grows with its length. Safe to use from several threads.
class CompanionUsers {
 public:
  CompanionUsers(const SetOptions& options, const Companions& companions)
      : options_(options), companions_(companions) {}

  /// Whether `companion` goes with `file`, whose name is at `home`. Throws if it cannot look.
  bool follows(const Source& companion, const Source& file, const Place& home);

 private:
  struct Listing {
    WallTime made{};
    WallTime until{};
    /// The names that need each companion, less some that have been found gone.
    std::unordered_map<std::string, std::vector<std::string>> users{};
  };

  std::shared_ptr<Listing> listing_of(const Change& file, const Place& home, bool must_be_new);
  bool has_other_user(Listing& listing, const std::string& companion, const Place& home);
  bool is_early(const Source& marker, const Source& file);

  const SetOptions& options_;
  const Companions& companions_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Listing>> listings_;  ///< By directory.
  /// The ctime of each marker that one of its files has come after.
  std::unordered_map<std::string, WallTime> early_;
};

}  // namespace dirwatch::deliver
