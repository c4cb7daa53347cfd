#pragma once

#include "state/store.h"

namespace dirwatch {

/// The event loop's side of the state. It gathers receipts in memory, and hands them out as a
/// Commit for a job to write. Only its constructor waits for the disk.
///
/// With no store, as without --state, it is given no receipts and serves only for the lists.
class State {
 public:
  explicit State(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  /// It sees what has been acknowledged up to now, saved or not. It is empty with no store.
  Recall recaller();

  /// Notes what a command, an output or a move has come to. No reset can undo that, so it does not
  /// wait for the record, and is not rolled back.
  void note_outcome(const Receipt& receipt);
  /// Notes that a change has been delivered, once its record is written.
  void acknowledge(Receipt&& receipt);
  // These are not rolled back either.
  void note_failure(const std::string& place, const std::optional<Receipt>& failure);
  void note_use(const CompanionUse& use, bool stands);
  void drop_guess(const std::string& kept_at) { open_.checked_guesses.push_back(kept_at); }

  const std::set<std::string>& mounts() const { return lists_.mounts; }
  void note_mount(const std::string& mount_point);
  /// The PATHs that were added at run time.
  std::vector<std::string> added_paths() const;
  void set_added(const std::string& path, bool added);
  /// Whether the files under a PATH are on record, so that any other file there is news.
  bool has_baseline(const std::string& path) const;
  void note_baseline(const std::string& path);
  /// --top notes unfinished files too, which any other run would take as delivered. So a state
  /// serves only the kind of run that made it, and this throws for the other.
  void claim(bool is_for_top);

  /// As of the last commit.
  const DeliveryMark& mark() const { return saved_.mark; }

  bool changed() const { return !open_.empty() || !sealed_.empty() || lists_changed_; }
  /// All that is not saved. One commit is under way at a time.
  Commit begin_commit();
  /// If it was not written, the next one has its changes too.
  void end_commit(const Commit& commit, bool was_written);
  /// Forgets what was acknowledged, and the baselines, since the last commit. None may be under
  /// way.
  void roll_back();

 private:
  void seal();

  std::shared_ptr<Store> store_;
  Summary saved_ = store_ ? store_->summary() : Summary();
  Lists lists_ = saved_.lists;
  bool lists_changed_ = false;
  Update open_;
  /// Unsaved updates, oldest first. They no longer change, so jobs can read them.
  std::vector<std::shared_ptr<const Update>> sealed_;
};

}  // namespace dirwatch
