#include "deliver/work/publisher.h"

#include "sys/ensure.h"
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

/// The markers are put last, since they get no content yet.
void copy_sources(JobContext& job, Task& task) {
  const auto is_copied = [&](const Source& it) { return !job.companions.is_marker(it.companion); };
  std::stable_partition(task.sources.begin(), task.sources.end(), is_copied);
  for (const Source& source : task.sources) {
    if (is_copied(source)) task.contents.push_back(output_from(job, source));
  }
}

void publish(JobContext& job, Task& task) {
  const Copies& contents = task.contents;
  if (contents.empty()) return;
  sys::ensure(!task.handled, "a version is published once");
  const Destination& output = *job.actions.output;
  for (const auto& content : contents) content->close();
  const sys::FileInfo info = contents.front()->place().stat();
  checked(-info.error, "cannot write in {}", output.path);

  Change made = wanted_output(job, task);
  // A companion that several files share may have been copied with another of them.
  const auto is_there_already = [&](size_t i) {
    const Source& source = task.sources[i];
    return i > 0 && job.companions.bond(source.companion) == Companions::Bond::Shared &&
           are_alike(place_beside(job, made, source), contents[i]->place());
  };
  Place place = job.resolver.destination(output.path, made.below());
  if (contents.size() > 1 && job.options.consumes_files()) {
    SetNames names{job.companions, made, output.locator(job.resolver)};
    for (size_t i = 0; i < contents.size(); ++i) {
      const Source& source = task.sources[i];
      if (!is_there_already(i)) names.members.emplace_back(source.companion, source.file.name());
    }
    place = place.numbered(names.first_free());
  }
  name_output(job, contents.front()->place(), place, task.report.file.path);
  made.path = place.path;
  made.type = info.type;
  made.stamp = Stamp::of(info);

  task.outputs = {place};
  try {
    for (size_t i = 1; i < contents.size(); ++i) {
      if (is_there_already(i)) continue;
      Place target = place_beside(job, made, task.sources[i]);
      name_output(job, contents[i]->place(), target, task.sources[i].file.path);
      task.outputs.push_back(target);
    }
  } catch (const sys::Error&) {
    // The next try makes them all again, which must not leave a second set.
    for (const Place& it : task.outputs) it.unlink();
    throw;
  }
  contents.front()->keep();
  task.contents.clear();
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
