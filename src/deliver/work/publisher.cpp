#include "deliver/work/publisher.h"

#include <algorithm>

#include "deliver/files/set_names.h"
#include "sys/ensure.h"
#include "sys/log.h"

namespace dirwatch::deliver {

std::string output_name(const Task& task, const Actions& actions) {
  const std::string& label = task.order.label;
  const std::string name =
      actions.output->relative_name(task.report.file, actions.system.files->now());
  return label.empty() ? name : sys::formatted("{}{}/{}", Actions::kBatchPrefix, label, name);
}

/// The markers are put last, since they get no content yet.
void Publisher::copy(Task& task) {
  const auto markers = std::stable_partition(
      task.sources.begin(), task.sources.end(),
      [&](const Source& it) { return !actions_.companions.is_marker(it.companion); });
  for (const Source& source : std::span(task.sources.begin(), markers)) {
    task.contents.push_back(copy_of(source));
  }
}

std::unique_ptr<TemporaryFile> Publisher::copy_of(const Source& source) {
  return TemporaryFile::copy_of(resolver_.source(source.file), source.file.follow(),
                                actions_.output->inside(resolver_), FileOps::Owner::Ours,
                                cancelled_);
}

Change Publisher::wanted_for(const Task& task) const {
  const Destination& output = *actions_.output;
  return output.file_at(task.report.file, sys::join(output.path, output_name(task, actions_)));
}

Place Publisher::locate(const Change& output) {
  return resolver_.destination(actions_.output->path, output.below());
}

Place Publisher::beside(const Change& output, const Source& source) {
  return locate(actions_.companions.numbered(output, source.companion, source.file.name()));
}

void Publisher::publish(Task& task) {
  sys::ensure(!task.handled, "a version is published once");
  const Destination& output = *actions_.output;
  const Change& file = task.report.file;
  for (const auto& content : task.contents) content->close();
  const sys::FileInfo info = task.contents.front()->place().stat();
  checked(-info.error, "cannot write in {}", output.path);

  Change made = wanted_for(task);
  Place place = locate(made);
  if (task.contents.size() > 1 && actions_.options.consumes_files()) {
    SetNames names(actions_.companions, made, std::bind_front(&Publisher::locate, this));
    for (size_t i = 0; i < task.contents.size(); ++i) {
      const Source& source = task.sources[i];
      if (!is_there_already(source, task.contents[i]->place(), beside(made, source))) {
        names.add(source.companion, source.file.name());
      }
    }
    place = place.numbered(names.first_free());
  }
  give_name(task.contents.front()->place(), place, file);
  made.path = place.path;
  made.type = info.type;
  made.stamp = Stamp::of(info);

  std::vector<Place> placed{place};
  try {
    for (size_t i = 1; i < task.contents.size(); ++i) {
      const Source& source = task.sources[i];
      const Place& content = task.contents[i]->place();
      Place target = beside(made, source);
      if (is_there_already(source, content, target)) continue;
      give_name(content, target, source.file);
      placed.push_back(target);
    }
  } catch (const sys::Error&) {
    // The next try makes them all again, which must not leave a second set.
    for (const Place& it : placed) it.unlink();
    throw;
  }
  task.contents.front()->keep();
  task.contents.clear();
  task.handled = std::make_unique<Handled>(Handled{.stamp = file.stamp, .output = std::move(made)});
}

bool Publisher::release(const Task& task, Source& companion) {
  if (!actions_.output || actions_.command || !actions_.companions.is_marker(companion.companion))
    return true;
  std::unique_ptr<TemporaryFile> content;
  try {
    content = copy_of(companion);
  } catch (const FileError& error) {
    if (!sys::is_absent(error.code())) throw;
    return false;  // Another job has found at the same moment that its file was the last.
  }
  // A marker that has been written again stands for files that may be still to do.
  if (companion.compare(resolver_.source(companion.file)) != Source::Condition::Same) return false;
  content->close();
  Place target = beside(task.handled->output.value_or(wanted_for(task)), companion);
  const Place& copy = content->place();
  if (copy.rename_to(target) != 0 && !are_alike(target, copy)) {
    give_name(copy, target, companion.file);
  }
  target.sync_directory();
  return true;
}

/// A companion that several files share may have been copied with another of them.
bool Publisher::is_there_already(const Source& source, const Place& content,
                                 const Place& target) const {
  return source.companion != 0 &&
         actions_.companions.bond(source.companion) == Companions::Bond::Shared &&
         are_alike(target, content);
}

/// When the sources are consumed, an output is all that is left of one, and is never replaced.
void Publisher::give_name(const Place& content, Place& place, const Change& source) {
  checked(actions_.options.consumes_files()
              ? content.rename_to_free(place)
              : actions_.output_names.publish(content, place, actions_.output->path, source.path),
          "cannot create {}", place.path);
  is_synced_.emplace(sys::parent_of(place.path), false);
  sys::trace("made {} from {}", place.path, source.path);
}

/// The output may be that of an earlier job, whose sync failed.
void Publisher::sync_names(const Change& output) {
  const std::string& top = actions_.output->path;
  is_synced_.emplace(output.directory(), false);
  for (auto at = is_synced_.lower_bound(output.directory());
       at != is_synced_.end() && at->first.starts_with(output.directory()); ++at) {
    if (at->second) continue;
    const std::string inside = sys::join(at->first, "any").substr(output.below_at);
    resolver_.below(top, inside, Resolver::Missing::Create).sync_directory();
    at->second = true;
  }
}

}  // namespace dirwatch::deliver
