#include "deliver/upkeep/restorer.h"

namespace dirwatch::deliver {
namespace {

const Destination& destination_of(std::string_view path, const Actions& actions) {
  const Destination* innermost = nullptr;
  for (const Seal::Verdict verdict : {Seal::Verdict::Succeeded, Seal::Verdict::Failed}) {
    const Destination* it = actions.destination_for(verdict);
    if (it == nullptr || !sys::is_within(path, it->path)) continue;
    if (innermost == nullptr || it->path.size() > innermost->path.size()) innermost = it;
  }
  if (innermost == nullptr) throw sys::Error("it is in no destination of this run");
  return *innermost;
}

}  // namespace

std::optional<Change> restore(JobContext& job, const Change& file, const std::string& moved_to,
                              Restore when) {
  const Destination& from = destination_of(moved_to, job.actions);
  const Change moved = from.file_at(file, moved_to);
  SetNames names{job.companions, file, [&](const Change& it) {
                   return job.resolver.source(it, Resolver::Missing::Create);
                 }};
  std::vector<Place> members;
  std::vector<sys::FileInfo> infos;
  const auto add = [&](uint32_t number, const Change& member) {
    try {
      Place place = job.resolver.below(from.path, member.below());
      if (number != 0) place = job.actions.find_spelling(place, moved.time);
      const sys::FileInfo info =
          when == Restore::IfGrown ? look_at(place, moved).info : place.stat();
      if (!is_there(info, place.path)) return;
      names.members.emplace_back(number, place.name());
      members.push_back(place);
      infos.push_back(info);
    } catch (const FileError& error) {
      if (!sys::is_absent(error.code)) throw;
    }
  };
  add(0, moved);
  for (const Companions::Companion& companion : job.companions.with(moved)) {
    if (companion.is_per_file() && !members.empty()) add(companion.number, companion.file);
  }
  if (members.empty() && when == Restore::IfGrown) return std::nullopt;
  if (members.empty()) checked(-ENOENT, "cannot bring it back from {}", moved_to);

  const sys::FileInfo& there = infos.front();
  const Stamp all = combined_stamp(infos);
  const bool has_grown = !file.stamp.is_other_file(Stamp::of(there, file.file_system)) &&
                         (all.size > file.stamp.size || all.mtime > file.stamp.mtime);
  if (when == Restore::IfGrown && !has_grown) return std::nullopt;

  std::vector<Place> homes = names.places(names.first_free());
  for (size_t i = members.size(); i-- > 0;) {
    int result = members[i].rename_to_free(homes[i]);
    if (result == -EXDEV) {
      const auto copy = TemporaryFile::copy_of(members[i], sys::Follow::No, homes[i],
                                               FileOps::Owner::Kept, job.cancelled);
      copy->close();
      result = copy->place().rename_to_free(homes[i]);
      homes[i].sync_directory();
      if (result == 0) members[i].remove_all();
    }
    checked(result, "cannot bring it back from {}", members[i].path);
  }
  // A move by copying keeps size and mtime. With no stamp to go by, a write in the destination
  // shows by giving the mtime and the ctime one value.
  const bool is_as_moved = file.stamp.known()
                               ? file.stamp.same_version(combined_stamp(std::span(&there, 1)))
                               : there.mtime != there.ctime;
  Change returned = file;
  returned.path = homes.front().path;
  returned.stamp = is_as_moved ? Stamp::of(homes.front().stat(), file.file_system) : Stamp{};
  return returned;
}

}  // namespace dirwatch::deliver
