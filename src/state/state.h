#pragma once

#include <map>
#include <optional>
#include <set>

#include "model/ledger.h"
#include "state/schema.h"

namespace dirwatch {

/// What has been delivered, as of the last checkpoint. Changes gather in one transaction, and
/// none of them outlives the process until commit() has returned.
class State {
 public:
  /// Throws InUse if another process holds the file, and Error if it is no sound state.
  explicit State(const std::string& path);

  /// Visits the files at or below `path`, in the order of path bytes.
  void recall(const std::string& path, const RecallVisitor& visit);
  /// Takes note of a delivered event. If that fails, the next commit() throws.
  void record(const Receipt& receipt);

  const std::set<std::string>& mounts() const { return mounts_; }
  void note_mount(const std::string& mount_point);

  /// The PATHs that were added at run time.
  std::vector<std::string> added_paths() const;
  void set_added(const std::string& path, bool added);
  /// Whether the files under a PATH are on record, so that any other file there is news.
  bool has_baseline(const std::string& path) const;
  void note_baseline(const std::string& path);

  /// What the last commit() was given.
  const DeliveryMark& mark() const { return mark_; }
  bool changed() const { return files_changed_ || lists_changed_; }
  /// Writes nothing if nothing has changed.
  void commit(const DeliveryMark& mark);
  /// Forgets the events and baselines since the last commit. Mounts and added PATHs stay.
  void roll_back();

 private:
  struct PathRecord {
    bool added = false;
    bool has_baseline = false;
  };

  void read_lists();
  void write_lists();
  void write_mark(const DeliveryMark& mark);
  void write_file(const Receipt& receipt);
  void begin();

  sys::Fd lock_;
  Database database_;
  Statement store_;
  Statement restamp_;
  Statement erase_;

  std::map<std::string, PathRecord> paths_;
  std::vector<std::string> new_baselines_;
  std::set<std::string> mounts_;
  DeliveryMark mark_;
  bool files_changed_ = false;
  bool lists_changed_ = false;
  std::optional<std::string> failure_;
};

}  // namespace dirwatch
