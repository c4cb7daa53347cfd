#include "deliver/files/restorer.h"

#include "deliver/files/set_names.h"
#include "deliver/files/source.h"
#include "deliver/files/temporary_file.h"

namespace dirwatch::deliver {

bool Restorer::has_grown(const Change& file, const std::string& moved_to, const Destination& at) {
  const Change moved = at.file_at(file, moved_to);
  std::vector<sys::FileInfo> infos;
  for (const auto& [number, place] : members_at(moved, at)) {
    infos.push_back(look_at(place, moved).info);
  }
  if (infos.empty() || file.stamp.is_other_file(Stamp::of(infos.front(), file.file_system))) {
    return false;
  }
  const Stamp now = combined_stamp(infos);
  return now.size > file.stamp.size || now.mtime > file.stamp.mtime;
}

Change Restorer::restore(const Change& file, const std::string& moved_to, const Destination& from) {
  const auto members = members_at(from.file_at(file, moved_to), from);
  if (members.empty()) checked(-ENOENT, "cannot bring it back from {}", moved_to);
  // A move by copying keeps size and mtime. With no stamp to go by, a write in the destination
  // shows by giving the mtime and the ctime one value.
  const sys::FileInfo there = members.front().second.stat();
  const bool is_as_moved = file.stamp.known() ? file.stamp.same_version(combined_stamp({&there, 1}))
                                              : there.mtime != there.ctime;
  SetNames names(companions_, file,
                 [&](const Change& it) { return resolver_.source(it, Resolver::Missing::Create); });
  for (const auto& [number, place] : members) names.add(number, place.name());
  std::vector<Place> homes = names.places(names.first_free());
  for (size_t i = members.size(); i-- > 0;) {
    const Place& place = members[i].second;
    int result = place.rename_to_free(homes[i]);
    if (result == -EXDEV) {
      const auto copy = TemporaryFile::copy_of(place, sys::Follow::No, homes[i],
                                               FileOps::Owner::Kept, cancelled_);
      copy->close();
      result = copy->place().rename_to_free(homes[i]);
      homes[i].sync_directory();
      if (result == 0) place.remove_all();
    }
    checked(result, "cannot bring it back from {}", place.path);
  }
  Change returned = file;
  returned.path = homes.front().path;
  returned.stamp = is_as_moved ? Stamp::of(homes.front().stat(), file.file_system) : Stamp{};
  return returned;
}

/// The file and those of its companions that are with it; nothing if the file is not there.
std::vector<std::pair<uint32_t, Place>> Restorer::members_at(const Change& moved,
                                                             const Destination& at) {
  std::vector<std::pair<uint32_t, Place>> members;
  const auto add = [&](uint32_t number, const Change& file) {
    try {
      Place place = resolver_.below(at.path, file.below(), Resolver::Missing::Fail);
      if (number != 0) place = spellings_.find(place, moved.time);
      if (is_there(place.stat(), place.path)) members.emplace_back(number, std::move(place));
    } catch (const FileError& error) {
      if (!sys::is_absent(error.code())) throw;
    }
  };
  add(0, moved);
  for (const Companions::Companion& companion : companions_.with(moved)) {
    if (companion.is_per_file() && !members.empty()) add(companion.number, companion.file);
  }
  return members;
}

}  // namespace dirwatch::deliver
