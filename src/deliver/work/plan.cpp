#include "deliver/work/task.h"

namespace dirwatch::deliver {

std::string plan_line(std::string_view action) {
  return sys::formatted("would {}\n", sys::printable(action));
}

std::string plan_for(JobContext& job, const Task& task) {
  const Actions& actions = job.actions;
  const Change& file = task.report.file;
  const std::string& label = task.order.label;
  std::string lines;
  if (task.report.has_run && actions.command) {
    const auto words = actions.command->launch_for(file, label, 1, job.options.records).arguments;
    lines = plan_line("run " + shown(words) + (actions.output ? " < " + file.path : ""));
  } else if (task.report.has_run && actions.batch_command) {
    const std::string batch = job.options.batches.enabled() ? " on batch " + label + "," : "";
    lines = plan_line("run " + shown(job.options.exec_batch) + batch + " with " + file.path);
  }
  if (task.report.has_run && actions.output)
    lines += plan_line("make " + wanted_output(job, task).path + " from " + file.path);
  if (!job.options.consumes_files() || task.sources.empty()) return lines;

  // Whether a companion that files share goes with this one depends on moves that are not made.
  std::vector<const Source*> sources;
  for (const Source& it : task.sources) {
    if (it.companion == 0 || standing_of(job, task, it) == CompanionUsers::Standing::Served)
      sources.push_back(&it);
  }
  if (!actions.done) {
    for (const Source* it : sources) lines += plan_line("delete " + it->file.path);
    return lines;
  }
  // No directory may be made, and in one that is missing no name is taken.
  const auto locate = [&](const Change& it) -> Place {
    try {
      return job.resolver.below(actions.done->path, it.below());
    } catch (const FileError&) {
      return {std::make_shared<const Descriptor>(job.files, -EBADF), it.path};
    }
  };
  SetNames names{job.companions, actions.done->wanted_for(file, job.files.now()), locate};
  for (const Source* it : sources) names.members.emplace_back(it->companion, it->file.name());
  const std::vector<Place> targets = names.places(names.first_free());
  for (size_t i = 0; i < sources.size(); ++i) {
    lines += plan_line("move " + sources[i]->file.path + " to " + targets[i].path);
  }
  return lines;
}

}  // namespace dirwatch::deliver
