#include "deliver/records/rolled_sink.h"

#include <fcntl.h>

#include <utility>

#include "sys/directory.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

using deliver::Place;

Place place_at(const std::string& path) {
  static const auto& files = *new std::shared_ptr(deliver::linux_file_ops());
  const std::string directory(sys::parent_of(path));
  const int fd = deliver::checked(files->open(AT_FDCWD, directory, O_PATH | O_DIRECTORY, 0),
                                  "cannot write in {}", directory);
  return {std::make_shared<const deliver::Descriptor>(*files, fd), path};
}

void give_name(const Place& partial, const std::string& final_path) {
  Place place = partial.sibling(sys::base_name(final_path));
  deliver::checked(partial.rename_to_free(place), "cannot create {}", final_path);
  place.sync_directory();
}

}  // namespace

RolledSink::RolledSink(const DeliveryOptions& options)
    : names_(options.output_file),
      // The leftovers of a run with another state may hold records that nobody will send again.
      tag_(sys::formatted(
          "{:016x}", std::hash<std::string>{}(options.output_file + '\0' + options.state_file))),
      highest_batch_(highest_label(sys::names_in(names_.directory), names_.prefix, names_.suffix)) {
  const Place place = place_at(options.output_file);
  deliver::TemporaryFile::remove_leftovers(place, tag_);
  deliver::TemporaryFile::try_writing(place, tag_);
}

void RolledSink::recover(const std::vector<Segment>& unpublished) {
  for (const Segment& segment : unpublished) {
    const std::string& path = segment.partial_path;
    const sys::FileInfo info = sys::stat_path(path, sys::Follow::No);
    if (sys::is_absent(info.error)) continue;
    if (info.links > 1) {  // It was being renamed by way of a link.
      ::unlink(path.c_str());
      continue;
    }
    sys::Fd file = sys::open_file(path, O_WRONLY | O_NOFOLLOW);
    if (!file || ::ftruncate(file.get(), static_cast<off_t>(segment.length)) != 0 ||
        ::fsync(file.get()) != 0) {
      sys::throw_errno("cannot finish {}", segment.final_path);
    }
    file.close();
    give_name(place_at(path), segment.final_path);
  }
}

size_t RolledSink::write(std::string_view records, const std::string& batch) {
  if (batch.empty()) {
    stray_ += records;
    return records.size();
  }
  if (!files_.contains(batch)) files_.try_emplace(batch, place_at(names_.path_for(batch)), tag_);
  File& file = files_.at(batch);
  const int fd = file.partial.fd();
  if (!sys::write_all(fd, stray_) || !sys::write_all(fd, records)) {
    const int error = errno;
    std::ignore = ::ftruncate(fd, static_cast<off_t>(file.length));
    throw sys::Error("cannot write in {}: {}", names_.directory, sys::describe(error));
  }
  file.length += std::exchange(stray_, {}).size() + records.size();
  return records.size();
}

void RolledSink::end_batch(const std::string& batch) {
  if (const auto file = files_.find(batch); file != files_.end()) file->second.is_complete = true;
}

void RolledSink::finish() {
  for (auto& [batch, file] : files_) file.is_complete = true;
}

std::vector<Segment> RolledSink::sync() {
  std::erase_if(files_, [](const auto& entry) { return entry.second.length == 0; });
  std::vector<Segment> segments;
  for (auto& [batch, file] : files_) {
    file.is_complete ? file.partial.close() : file.partial.sync();
    file.partial.keep();
    segments.push_back({file.partial.place().path, names_.path_for(batch), file.length});
  }
  if (!segments.empty()) sys::sync_directory(names_.directory);
  return segments;
}

void RolledSink::publish() {
  for (auto entry = files_.begin(); entry != files_.end();) {
    const auto& [batch, file] = *entry;
    if (file.is_complete) give_name(file.partial.place(), names_.path_for(batch));
    entry = file.is_complete ? files_.erase(entry) : std::next(entry);
  }
}

}  // namespace dirwatch
