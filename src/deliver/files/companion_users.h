#pragma once

#include "deliver/files/companions.h"
#include "deliver/files/listings.h"
#include "deliver/files/source.h"
#include "model/ledger.h"

namespace dirwatch::deliver {

/// Says when a companion that several files can have in common has served: with the last of them.
///
/// A file that needs it may be unfinished, have failed, or be in another dirwatch's hands, so only
/// the directory knows them all. Safe to use from several threads.
class CompanionUsers {
 public:
  /// How things stand for a companion, once one of its files has had its last run.
  enum class Standing : uint8_t {
    Needed,  ///< Other files are to come, or may be.
    Served,  ///< That was the last of its files.
    Broken,  ///< The same for a marker, one of whose files has failed. It vouches for nothing.
  };

  CompanionUsers(const DeliveryOptions& options, const Companions& companions)
      : options_(options), companions_(companions) {}

  /// Takes in what earlier runs have done. `delivered` may be empty.
  void recall(const std::vector<Receipt>& failures, Recall delivered);
  // For a file that has a marker, before it leaves.
  void note_success(const Change& file);
  void note_failure(const Change& file, WallTime when);

  /// `home` is the name of `file`. Throws if it cannot look.
  Standing standing_of(const Source& companion, const Source& file, const Place& home);

 private:
  bool has_other_user(const Source& companion, const Change& file, const Place& home,
                      WallTime since);
  bool has_succeeded(const Place& place, const Change& like);
  bool has_failure(const Source& marker, const Change& file);
  bool is_early(const Source& marker, const Source& file);

  const DeliveryOptions& options_;
  const Companions& companions_;
  Listings listings_;  ///< The names that need each companion, less some that no longer do.
  std::mutex mutex_;
  /// The ctime of each marker that one of its files has come after.
  std::unordered_map<std::string, WallTime> early_;
  /// When each file has failed, by its directory and its name.
  std::map<std::string, std::map<std::string, WallTime, std::less<>>, std::less<>> failed_;
  /// Where files stay, the versions that have succeeded, as digests by the hashes of their paths.
  std::unordered_map<uint64_t, uint64_t> succeeded_;
  Recall delivered_;
};

}  // namespace dirwatch::deliver
