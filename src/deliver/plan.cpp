#include "deliver/plan.h"

#include "deliver/publisher.h"

namespace dirwatch::deliver {
namespace {

std::string plan_run(const Task& task, const Actions& actions) {
  const DeliveryOptions& options = actions.options;
  const std::string& path = task.change.path;
  std::string lines;
  if (actions.command) {
    const sys::Launch launch =
        actions.command->launch_for(task.change, task.label, 1, options.records.nanoseconds);
    lines = plan_line(
        sys::formatted("run {}{}", shown(launch.arguments), actions.output ? " < " + path : ""));
  } else if (actions.batch_command) {
    lines = plan_line(
        sys::formatted("run {} on batch {}, with {}", shown(options.exec_batch), task.label, path));
  }
  if (actions.output) {
    const std::string made = sys::join(actions.output->path, output_name(task, actions));
    lines += plan_line(sys::formatted("make {} from {}", made, path));
  }
  return lines;
}

}  // namespace

std::string plan_line(std::string_view action) {
  return sys::formatted("would {}\n", sys::printable(action));
}

std::string plan_for(const Task& task, std::span<const Source> sources, const Actions& actions,
                     Resolver& resolver) {
  std::string lines = task.has_run ? plan_run(task, actions) : "";
  if (actions.options.delete_done) {
    for (const Source& source : sources) lines += plan_line("delete " + source.file.path);
  } else if (actions.done && !sources.empty()) {
    const std::vector<std::string> targets =
        Mover::targets_for(sources, *actions.done, resolver, actions.companions);
    for (size_t i = 0; i < sources.size(); ++i) {
      lines += plan_line(sys::formatted("move {} to {}", sources[i].file.path, targets[i]));
    }
  }
  return lines;
}

}  // namespace dirwatch::deliver
