#pragma once

#include "deliver/exec/command.h"
#include "deliver/files/companion_users.h"
#include "deliver/files/destination.h"
#include "deliver/files/hidden_set.h"
#include "deliver/files/output_names.h"
#include "deliver/files/temporary_file.h"

namespace dirwatch::deliver {

/// All that delivery asks of the system, so that tests can put a hostile one in its place.
struct System {
  std::shared_ptr<FileOps> files = linux_file_ops();
  std::function<std::unique_ptr<sys::Process>()> new_process = sys::new_child;
};

/// The commands and destinations that the options name, checked at start. It outlasts resets, and
/// jobs share it, so any thread may use it.
class Actions {
 public:
  static constexpr std::string_view kBatchPrefix = "batch=";

  /// It blocks. Throws if a command is not found, or a destination cannot be used.
  /// `mount_points` are those that earlier runs have seen.
  Actions(DeliveryOptions given, const std::vector<std::string>& paths, System system,
          std::set<std::string> mount_points);

  /// It blocks. Throws if the destinations do not go with these PATHs.
  void set_inputs(const std::vector<std::string>& paths);
  Resolver resolver() const;
  std::vector<const Destination*> destinations() const;
  /// Where a file goes with this verdict; null if it is deleted or stays.
  const Destination* destination_for(Seal::Verdict verdict) const {
    const std::optional<Destination>& it = verdict == Seal::Verdict::Failed ? failed : done;
    return it ? &*it : nullptr;
  }
  /// Whether the options select a file that a job has come across by itself.
  bool selects(const Change& file, const sys::FileInfo& info) const;
  /// `wanted` is a companion or a blocker. With -i, it may be there in another spelling, and only a
  /// listing that is made after `since` can show that it is not. Throws if none can be made.
  Place find_spelling(const Place& wanted, WallTime since);

  const DeliveryOptions options;
  const System system;
  const Companions companions;
  const uint64_t jobs;        ///< How many may run at once.
  const uint64_t open_files;  ///< How many files one job may keep open.
  std::optional<Command> command;
  std::optional<sys::Launch> batch_command;
  const std::optional<Destination> output;
  const std::optional<Destination> done;
  const std::optional<Destination> failed;
  uint64_t highest_batch = 0;  ///< The highest counted one in --output-dir at start.
  OutputNames output_names;
  CompanionUsers companion_users{options, companions};
  mutable KnownMounts mounts;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Inputs> inputs_ = std::make_shared<Inputs>();
  Listings spellings_;
};

/// What one job works with, whether it has orders or chores.
struct JobContext {
  JobContext(Actions& actions, const std::atomic<bool>& cancelled)
      : actions(actions), cancelled(cancelled) {}

  Actions& actions;
  const std::atomic<bool>& cancelled;
  const DeliveryOptions& options = actions.options;
  const Companions& companions = actions.companions;
  FileOps& files = *actions.system.files;
  Resolver resolver = actions.resolver();
};

}  // namespace dirwatch::deliver
