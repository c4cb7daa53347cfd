#pragma once

#include <functional>

#include "deliver/options.h"
#include "fake_disk.h"

namespace dirwatch::test {

/// Knows each version of each file, and holds dirwatch to what dirwatch(7) promises of delivery.
///
/// A unit is what one run is about: a file, a file with its companion, or a folder. Each version of
/// a unit may succeed once, and be copied once. The few excuses stand in the source, each with the
/// reason why no program could do without it.
class DeliveryOracle {
 public:
  using Handle = FakeDisk::Handle;
  /// For each member, its content and how often it has arrived.
  using Unit = std::vector<std::pair<uint64_t, int>>;

  /// Whether some dirwatch has a failure at that place.
  using IsListed = std::function<bool(const std::string&)>;

  /// One job of one dirwatch, from its order to the moment when the event loop has its report.
  struct Job {
    const void* dirwatch;
    uint64_t last_content;  ///< The newest version on the disk, when it was ordered.
    std::map<Handle, int> arrivals;
    std::vector<Unit> units{};  ///< That it has handled.
    int errors = 0;
    bool may_lack_claim = false;
  };

  /// What one command has seen.
  struct Reading {
    std::vector<Unit> units{};
    std::vector<uint64_t> contents{};
    std::string text{};
  };

  DeliveryOracle(FakeDisk& disk, DeliveryOptions options, bool has_leases)
      : disk_(disk), options_(std::move(options)), has_leases_(has_leases) {}

  // What others do.
  void on_version(const Handle& file);
  /// For a version that its writer will go on with, within the time that dirwatch has to wait.
  void on_partial(const Handle& file) { versions_[file->content].is_partial = true; }
  void on_touch(const Handle& file, bool is_watched);
  void on_renamed(const Handle& file) { ++arrivals_[file]; }
  void on_withdrawn(const Handle& file) { files_.erase(file); }
  void on_link(const Handle& link);
  void on_tampering();
  void on_taken_from_destination() { was_tampered_with_ = true; }
  /// For a file that has been put in the place of a hidden one.
  void on_swap(const Handle& hidden, const Handle& other);
  void on_close(const Handle& file, bool is_from_before_start);

  // What dirwatch does, and what happens to it.
  std::shared_ptr<Job> on_order(const void* dirwatch);
  /// `input` is the command's stdin, if that is the file.
  Reading read(const Job& job, const std::vector<std::string>& paths, const Handle& input);
  void on_exit(Job& job, const Reading& reading, bool has_succeeded);
  void on_copy(const Job* job, const Handle& source, const Handle& copy);
  void on_rename(Job* job, const Handle& file, const std::string& to);
  void on_destroy(const Handle& file);
  void on_access(const Handle& node);
  void on_look(const Handle& node);
  /// No job is under way.
  void on_rest() {
    looked_at_.clear();
    lacks_watch_ = false;
  }
  void on_watch_refused() { lacks_watch_ = true; }
  void on_error(Job* job);
  /// Also for a reset, and for any end of a run. `is_saved` is asked of the files that are left.
  void on_end(const void* dirwatch, const std::function<bool(const Handle&)>& is_saved);

  /// The first broken promise. Each check throws if there is one.
  const std::string& breach() const { return breach_; }
  void note_breach(std::string breach);
  void check() const;
  void check_turns(const std::vector<std::string>& paths);
  /// With `is_tidy`, nothing may be left in the PATHs that was to be moved or deleted. Otherwise a
  /// file may be left as a failure.
  void check_all_handled(bool is_tidy, const IsListed& is_listed);
  /// For a quiet moment.
  void check_failures(const IsListed& is_listed, bool is_healthy);

  bool is_handled(uint64_t content);
  bool is_waiting(const Handle& file) const;
  bool awaits_companion(const Handle& file);

 private:
  struct Version {
    bool has_succeeded = false;
    bool is_companion = false;
    bool is_partial = false;
  };

  struct Runs {
    int successes = 0;
    int outputs = 0;
    int excuses = 0;
    std::vector<Handle> members{};
  };

  Unit unit_of(const Job& job, const std::vector<Handle>& members);
  std::vector<Handle> members_of(const std::string& path, const Handle& input) const;
  void count(const Unit& unit, int Runs::*times, std::string_view what);
  bool was_ordered(const Job& job, const Handle& node);
  bool is_below(const std::string& directory, uint64_t content) const;
  void check_destination(const std::string& directory, bool needs_success);

  FakeDisk& disk_;
  const DeliveryOptions options_;
  const bool has_leases_;
  bool has_erred_ = false;
  bool lacks_watch_ = false;
  bool was_tampered_with_ = false;
  std::set<Handle> files_;  ///< Those that others have made, and not taken back.
  std::map<uint64_t, Version> versions_;
  std::map<Unit, Runs> runs_;
  std::map<Handle, int> arrivals_;
  std::map<Handle, Unit> copies_;  ///< What each copy that is on its way to an output is of.
  std::vector<std::weak_ptr<Job>> jobs_;
  std::set<Handle> touched_;
  std::set<Handle> once_hidden_;
  std::map<Handle, WallTime> mtimes_;
  std::set<Handle> blurred_;
  std::set<Handle> looked_at_;  ///< Under a hidden name, by a job that is under way.
  std::set<Handle> slipped_in_;
  std::map<Handle, const void*> set_aside_;  ///< By which dirwatch, if that should still know.
  std::string breach_;
};

}  // namespace dirwatch::test
