#pragma once

#include "deliver/files/claim.h"
#include "deliver/files/temporary_file.h"
#include "deliver/work/actions.h"
#include "deliver/work/order.h"

namespace dirwatch::deliver {

/// One order on its way through a job, with all that the job holds on to for it.
struct Task {
  const Order& order;
  Report& report;
  std::vector<Source> sources{};       ///< The file, and the companions that may go where it goes.
  std::vector<CompanionUse> uses{};    ///< Of all its companions.
  std::unique_ptr<Handled> handled{};  ///< Once its command is over.
  std::vector<std::unique_ptr<TemporaryFile>> contents{};  ///< Outputs, in the order of `sources`.

  bool is_open() const { return report.as<Report::Open>() != nullptr; }
  /// Made when it is first needed.
  Moves& moves() const {
    return *(report.moves ? report.moves : report.moves = std::make_unique<Moves>());
  }
};

/// The look just before the work: whether the file is still there, complete, ours, finished, not
/// yet handled, and safe to hand over. If not, it ends the task's report. Throws if it cannot look.
void check(Task& task, const Actions& actions, Resolver& resolver, Claims& claims, bool may_watch);

}  // namespace dirwatch::deliver
