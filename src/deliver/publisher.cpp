#include "deliver/publisher.h"

#include "sys/log.h"

namespace dirwatch::deliver {

std::string output_name(const Task& task, const Actions& actions) {
  const std::string name = actions.output->relative_name(task.change, actions.system.files->now());
  return task.label.empty() ? name
                            : sys::formatted("{}{}/{}", Actions::kBatchPrefix, task.label, name);
}

Change Publisher::publish(const Task& task, TemporaryFile& content) {
  const Destination& output = *actions_.output;
  content.close();
  const sys::FileInfo info = content.place().stat();
  checked(-info.error, "cannot write in {}", output.path);
  Place place = resolver_.destination(output.path, output_name(task, actions_));
  // When the sources are consumed, an output is all that is left of one, and is never replaced.
  checked(
      actions_.options.consumes_files()
          ? content.place().rename_to_free(place)
          : actions_.output_names.publish(content.place(), place, output.path, task.change.path),
      "cannot create {}", place.path);
  content.keep();
  unsynced_.emplace(sys::parent_of(place.path), place);
  sys::trace("made {} from {}", place.path, task.change.path);

  Change made = output.file_at(task.change, place.path);
  made.type = info.type;
  made.stamp = Stamp::of(info);
  return made;
}

void Publisher::sync_name(const Change& output) {
  const auto found = unsynced_.find(output.directory());
  if (found == unsynced_.end()) return;
  found->second.sync_directory();
  unsynced_.erase(found);
}

}  // namespace dirwatch::deliver
