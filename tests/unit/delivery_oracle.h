#pragma once

#include <functional>

#include "deliver/options.h"
#include "fake_disk.h"

namespace dirwatch::test {

/// Knows each version of each file, and holds dirwatch to what dirwatch(7) promises of delivery.
///
/// A unit is what one run is about: a file, a file with its companion, or a folder. Each version of
/// a unit may succeed once, and be copied once. The few excuses stand in the source, each with the
/// reason why no program could do without it, and each covers only the files that it concerns.
class DeliveryOracle {
 public:
  using Handle = FakeDisk::Handle;
  /// For each member, its content and how often it has arrived.
  using Unit = std::vector<std::pair<uint64_t, int>>;

  /// Whether some dirwatch has a failure at that place.
  using IsListed = std::function<bool(const std::string&)>;

  /// Whether the state has that version of a file.
  using IsSaved = std::function<bool(const Handle&)>;

  /// One job of one dirwatch, from its order to the moment when the event loop has its report.
  struct Job {
    const void* dirwatch = nullptr;
    uint64_t last_content = 0;  ///< The newest version on the disk, when it was ordered.
    std::map<Handle, int> arrivals{};
    std::vector<Unit> units{};   ///< That it has handled.
    std::set<Handle> in_hand{};  ///< All that it has looked at.
    int errors = 0;
    std::set<std::string> unlocked{};  ///< The directories whose lock files have been taken away.
  };

  /// How a command has ended.
  enum class Exit : uint8_t {
    Success,
    Failure,
    Neither,  ///< It has asked for another try, or its dirwatch has gone.
  };

  /// What one command has seen.
  struct Reading {
    std::vector<Unit> units{};
    std::vector<uint64_t> contents{};
    std::string text{};
  };

  DeliveryOracle(FakeDisk& disk, DeliveryOptions options, bool has_leases)
      : disk_(disk), options_(std::move(options)), has_leases_(has_leases) {}

  static bool is_in_a_path(const std::string& path);
  /// Empty if files have none.
  std::string companion_of(const std::string& path) const;

  // What others do.
  void on_version(const Handle& file);
  /// For a version that its writer will go on with, within the time that dirwatch has to wait.
  void on_partial(const Handle& file) { versions_[file->content].is_partial = true; }
  void on_touch(const Handle& file, bool is_watched);
  void on_renamed(const Handle& file) { ++arrivals_[file]; }
  void on_withdrawn(const Handle& file) { files_.erase(file); }
  void on_link(const Handle& link);
  /// For one of dirwatch's hidden names, or a directory, that is about to be moved or replaced.
  void on_tampering(const std::string& path);
  void on_taken_from_destination(const std::string& path) { taken_out_.insert(path); }
  /// For a file that has been put in the place of a hidden one.
  void on_swap(const Handle& hidden, const Handle& other);
  void on_close(const Handle& file, bool is_from_before_start);

  // What dirwatch does, and what happens to it.
  std::shared_ptr<Job> on_order(const void* dirwatch);
  /// `input` is the command's stdin, if that is the file.
  Reading read(const Job& job, const std::vector<std::string>& paths, const Handle& input);
  void on_exit(Job& job, const Reading& reading, Exit exit);
  void on_copy(const Job* job, const Handle& source, const Handle& copy);
  void on_rename(Job* job, const Handle& file, const std::string& to);
  void on_destroy(const Job* job, const Handle& file);
  void on_access(const Handle& node);
  void on_look(Job* job, const Handle& node);
  /// No job is under way.
  void on_rest() {
    looked_at_.clear();
    upkeep_ = {};
    lacks_watch_ = false;
  }
  void on_watch_refused() { lacks_watch_ = true; }
  void on_error(Job* job);
  /// Also for a reset, and for any end of a run. `is_saved` is asked of the files that are left.
  void on_end(const void* dirwatch, const IsSaved& is_saved);
  /// For a watcher that is dropped, with the events that it has not passed on.
  void on_gap(const IsSaved& is_saved);

  /// The first broken promise. Each check throws if there is one.
  const std::string& breach() const { return breach_; }
  void note_breach(std::string breach);
  void check() const;
  void check_handled(const Handle& file);
  /// With `is_tidy`, nothing may be left in the PATHs that was to be moved or deleted. Otherwise a
  /// file may be left as a failure.
  void check_all_handled(bool is_tidy, const IsListed& is_listed);
  /// For a quiet moment.
  void check_failures(const IsListed& is_listed, bool is_healthy);

  bool is_handled(uint64_t content);
  bool is_waiting(const Handle& file) const;
  bool awaits_companion(const Handle& file);

 private:
  enum class Role : uint8_t {
    Data,
    Companion,  ///< Of one file.
    Marker,     ///< For all the files of its directory.
  };

  struct Version {
    Handle file{};  ///< The one that was written. Copies have the same content.
    Role role = Role::Data;
    bool is_partial = false;
    bool is_blurred = false;  ///< Nothing tells it from the version before.
    bool was_closed = false;
    bool was_read = false;
    bool has_succeeded = false;
    bool is_to_blame = false;         ///< A command has failed on it, or it had to be refused.
    const void* failed_in = nullptr;  ///< The dirwatch that knows of its failure.
    std::vector<uint64_t> set{};      ///< Of a marker: the versions that were there before it.
  };

  struct Runs {
    int successes = 0;
    int outputs = 0;
    int excuses = 0;
    std::vector<Handle> members{};
  };

  static Role role_of(std::string_view name);
  bool has_markers() const;
  bool only_copies() const { return !options_.output_dir.empty() && options_.exec.empty(); }
  Unit unit_of(const Job& job, const std::vector<Handle>& members);
  std::vector<Handle> members_of(const std::string& path, const Handle& input) const;
  void count(const Unit& unit, int Runs::*times, std::string_view what);
  bool was_ordered(const Job& job, const Handle& node);
  bool is_below(const std::string& directory, uint64_t content) const;
  bool is_indistinct(uint64_t content);
  bool may_be_gone(uint64_t content);
  void check_arrival(const Job* job, const Handle& file, const std::string& to);
  void check_set(const Job* job, const Version& marker);
  void check_destination(const std::string& directory, bool needs_success);

  FakeDisk& disk_;
  const DeliveryOptions options_;
  const bool has_leases_;
  bool lacks_watch_ = false;
  std::set<Handle> files_;  ///< Those that others have made, and not taken back.
  std::map<uint64_t, Version> versions_;
  std::map<Unit, Runs> runs_;
  std::map<Handle, int> arrivals_;
  std::map<Handle, Unit> copies_;  ///< What each copy that is on its way to an output is of.
  std::vector<std::weak_ptr<Job>> jobs_;
  Job upkeep_;  ///< Stands for the jobs that no event has asked for, such as a recovery.
  std::set<Handle> troubled_;  ///< An error or the hostile user has got in the way of their moves.
  std::set<std::string> taken_out_;
  std::set<Handle> touched_;
  std::set<Handle> once_hidden_;
  std::map<Handle, WallTime> mtimes_;
  std::set<Handle> looked_at_;  ///< Under a hidden name, by a job that is under way.
  std::set<Handle> slipped_in_;
  std::map<Handle, const void*> set_aside_;  ///< By which dirwatch, if that should still know.
  std::string breach_;
};

}  // namespace dirwatch::test
