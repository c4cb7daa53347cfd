#pragma once

#include <deque>
#include <map>
#include <set>

#include "model/ledger.h"

namespace dirwatch {

// What the tables hold, as values. rows.cpp has the statements that turn one into the other.

/// The history keeps this many entries.
constexpr size_t kLongestHistory = 10'000;

/// What is to become of one row of the table of files.
struct FileUpdate {
  enum class Kind : uint8_t {
    Store,
    Amend,  ///< Gives a row that is there the mtime or the mode and owner of this update.
    Erase,
    Taken,  ///< Erase, because dirwatch is done with the file, which no reset will change.
  };

  Kind kind = Kind::Erase;
  KnownFile file{};  ///< But for its path. Of the status, the row gets `reported`.
  /// The mtime is amended only if the row has this one. Otherwise that version is undelivered.
  std::optional<WallTime> former_mtime{};
};

using FileUpdates = std::map<std::string, FileUpdate>;

/// The keys at or below `path`, as two half-open ranges.
std::array<std::pair<std::string, std::string>, 2> ranges_within(const std::string& path);

/// What a stretch of receipts changes. An empty optional erases its row.
struct Update {
  FileUpdates files{};
  std::map<std::string, std::string> outputs{};
  std::map<std::string, std::optional<Receipt>> failures{};  ///< By where the file lies.
  std::map<std::pair<std::string, std::string>, std::optional<CompanionUse>> uses{};
  std::vector<std::string> checked_guesses{};
  std::deque<Receipt> history{};

  bool empty() const {
    return files.empty() && outputs.empty() && failures.empty() && uses.empty() &&
           checked_guesses.empty() && history.empty();
  }
};

/// The small tables, which are read and written whole.
struct Lists {
  struct Path {
    bool added = false;  ///< At run time.
    bool has_baseline = false;
  };

  std::map<std::string, Path> paths{};
  std::set<std::string> mounts{};
};

/// One transaction. What is not set stays as it is.
struct Commit {
  std::vector<std::shared_ptr<const Update>> updates{};
  std::optional<Lists> lists{};
  std::optional<DeliveryMark> mark{};
};

/// What a run keeps in memory.
struct Summary {
  Lists lists{};
  DeliveryMark mark{};
};

}  // namespace dirwatch
