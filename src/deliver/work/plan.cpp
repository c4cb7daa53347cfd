#include "deliver/work/plan.h"

#include "deliver/files/set_names.h"
#include "deliver/work/publisher.h"

namespace dirwatch::deliver {
namespace {

std::string plan_run(const Task& task, const Actions& actions) {
  const DeliveryOptions& options = actions.options;
  const std::string& path = task.report.file.path;
  std::string lines;
  if (actions.command) {
    const sys::Launch launch =
        actions.command->launch_for(task.report.file, task.order.label, 1, options.records);
    lines = plan_line(
        sys::formatted("run {}{}", shown(launch.arguments), actions.output ? " < " + path : ""));
  } else if (actions.batch_command) {
    const std::string batch =
        options.batches.enabled() ? " on batch " + task.order.label + "," : "";
    lines = plan_line(sys::formatted("run {}{} with {}", shown(options.exec_batch), batch, path));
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

std::string plan_for(const Task& task, const Actions& actions, Resolver& resolver) {
  const Change& file = task.report.file;
  std::string lines = task.report.has_run ? plan_run(task, actions) : "";
  if (!actions.options.consumes_files() || task.sources.empty()) return lines;

  // Whether a companion that files share goes with this one depends on moves that are not made.
  std::vector<const Source*> sources;
  for (const Source& it : task.sources) {
    if (it.companion == 0 ||
        actions.companion_users.standing_of(it, task.sources.front(), resolver.source(file)) ==
            CompanionUsers::Standing::Served) {
      sources.push_back(&it);
    }
  }
  if (!actions.done) {
    for (const Source* it : sources) lines += plan_line("delete " + it->file.path);
    return lines;
  }
  // No directory may be made, and in one that is missing no name is taken.
  const auto locate = [&](const Change& it) -> Place {
    try {
      return resolver.below(actions.done->path, it.below(), Resolver::Missing::Fail);
    } catch (const FileError&) {
      return {std::make_shared<const Descriptor>(resolver.files(), -EBADF), it.path};
    }
  };
  SetNames names(actions.companions, actions.done->wanted_for(file, resolver.files().now()),
                 locate);
  for (const Source* it : sources) names.add(it->companion, it->file.name());
  const std::vector<Place> targets = names.places(names.first_free());
  for (size_t i = 0; i < sources.size(); ++i) {
    lines += plan_line(sys::formatted("move {} to {}", sources[i]->file.path, targets[i].path));
  }
  return lines;
}

}  // namespace dirwatch::deliver
