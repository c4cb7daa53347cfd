#include "deliver/work/task.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

std::unique_ptr<TemporaryFile> output_from(JobContext& job, const Source& source) {
  return TemporaryFile::copy_of(job.resolver.source(source.file), source.file.follow(),
                                job.actions.output->inside(job.resolver), FileOps::Owner::Ours,
                                job.cancelled);
}

/// Where the copy of a source belongs, if that of its file is `output`.
Place place_beside(JobContext& job, const Change& output, const Source& source) {
  const Change copy = job.companions.numbered(output, source.companion, source.file.name());
  return job.resolver.destination(job.actions.output->path, copy.below());
}

/// When the sources are consumed, an output is all that is left of one, and is never replaced.
void name_output(JobContext& job, const Place& content, Place& place, const std::string& source) {
  const int result =
      job.options.consumes_files()
          ? content.rename_to_free(place)
          : job.actions.output_names.publish(content, place, job.actions.output->path, source);
  checked(result, "cannot create {}", place.path);
  sys::trace("made {} from {}", place.path, source);
}

}  // namespace

Change wanted_output(JobContext& job, const Task& task) {
  const std::string& label = task.order.label;
  const std::string folder = label.empty() ? "" : std::string(Actions::kBatchPrefix) + label;
  return job.actions.output->wanted_for(task.report.file, job.files.now(), folder);
}

void copy_sources(JobContext& job, Task& task) {
  for (const Source& it : task.sources) {
    if (!job.companions.is_marker(it.companion)) task.contents[it.companion] = output_from(job, it);
  }
}

void publish(JobContext& job, Task& task) {
  auto& contents = task.contents;
  if (contents.empty()) return;
  sys::ensure(!task.handled, "a version is published once");
  const Destination& output = *job.actions.output;
  for (const auto& [number, content] : contents) content->close();
  const sys::FileInfo info = contents.at(0)->place().stat();
  checked(-info.error, "cannot write in {}", output.path);

  Change made = wanted_output(job, task);
  // A companion that several files share may have been copied with another of them.
  const auto is_to_follow = [&](const Source& it) {
    if (it.companion == 0 || !contents.contains(it.companion)) return false;
    return job.companions.bond(it.companion) != Companions::Bond::Shared ||
           !are_alike(place_beside(job, made, it), contents.at(it.companion)->place());
  };
  Place place = job.resolver.destination(output.path, made.below());
  if (contents.size() > 1 && job.options.consumes_files()) {
    SetNames names{job.companions, made, output.locator(job.resolver), {{0, ""}}};
    for (const Source& it : task.sources) {
      if (is_to_follow(it)) names.members.emplace_back(it.companion, it.file.name());
    }
    place = place.numbered(names.first_free());
  }
  name_output(job, contents.at(0)->place(), place, task.report.file.path);
  made.path = place.path;
  made.type = info.type;
  made.stamp = Stamp::of(info);

  task.outputs = {place};
  try {
    for (const Source& it : task.sources) {
      if (!is_to_follow(it)) continue;
      Place target = place_beside(job, made, it);
      name_output(job, contents.at(it.companion)->place(), target, it.file.path);
      task.outputs.push_back(target);
    }
  } catch (const sys::Error&) {
    // The next try makes them all again, which must not leave a second set.
    for (const Place& it : task.outputs) it.unlink();
    throw;
  }
  contents.at(0)->keep();
  contents.clear();
  task.handled = std::make_unique<Handled>(Handled{task.report.file.stamp, "", std::move(made)});
}

bool release(JobContext& job, const Task& task, Source& companion) {
  if (!job.actions.output || job.actions.command || !job.companions.is_marker(companion.companion))
    return true;
  std::unique_ptr<TemporaryFile> content;
  try {
    content = output_from(job, companion);
  } catch (const FileError& error) {
    if (!sys::is_absent(error.code)) throw;
    return false;  // Another job has found at the same moment that its file was the last.
  }
  // A marker that has been written again stands for files that may be still to do.
  if (companion.compare(job.resolver.source(companion.file)) != Source::Condition::Same)
    return false;
  content->close();
  const Change output = task.handled->output.value_or(wanted_output(job, task));
  Place target = place_beside(job, output, companion);
  if (const Place& copy = content->place(); copy.rename_to(target) != 0 && !are_alike(target, copy))
    name_output(job, copy, target, companion.file.path);
  target.sync_directory();
  return true;
}

}  // namespace dirwatch::deliver
