#pragma once

#include "deliver/work/publisher.h"

namespace dirwatch::deliver {

/// The last step of a job: takes the files whose command is over out of their directories, or
/// leaves word that only this is still to do.
class Disposal {
 public:
  Disposal(Actions& actions, Resolver& resolver, Publisher& publisher,
           const std::atomic<bool>& cancelled)
      : actions_(actions), resolver_(resolver), publisher_(publisher), cancelled_(cancelled) {}

  /// Moves or deletes the task's sources. If they turn out to have changed, it ends the report so.
  /// Failures throw.
  void take(Task& task, Seal::Verdict verdict);
  /// For a file that has succeeded and stays. If it is the last of its marker, that is copied, or
  /// set aside if one of the files has failed.
  void close_set(Task& task);
  /// For each task at the end of the job. If only its move or deletion has failed, it makes sure
  /// that neither this dirwatch nor another runs the command again.
  void leave_proof(Task& task);

 private:
  void take_set(std::span<Source> sources, Seal::Verdict verdict, Moves& moves,
                const std::function<bool(Source&)>& follows = {}) const;
  CompanionUsers::Standing standing_of(const Source& companion, const Task& task) const;
  void set_marker_aside(Source& marker, Task& task) const;
  void take_singly(std::span<Source> sources, Seal::Verdict verdict, Moves& moves) const;
  bool delete_selected(Task& task);
  static const Change& whereabouts_of(const Report& report);
  bool fix_stamp(Task& task);
  Place place_of(const Source& companion, const Report& report) const;
  bool has_same_companions(const Task& task) const;
  void prove_handled(Task& task, Report::Troubled& trouble);

  Actions& actions_;
  Resolver& resolver_;
  Publisher& publisher_;
  const std::atomic<bool>& cancelled_;
};

}  // namespace dirwatch::deliver
