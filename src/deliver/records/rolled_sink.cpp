#include "deliver/records/rolled_sink.h"

#include <fcntl.h>

#include "deliver/files/place.h"
#include "deliver/queue/batches.h"
#include "sys/directory.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

void give_name(const std::string& partial_path, const std::string& final_path) {
  Place place(std::string(sys::parent_of(final_path)), sys::base_name(final_path));
  if (const int error = place.claim_for(partial_path)) {
    throw sys::Error("cannot create {}: {}", final_path, sys::describe(error));
  }
  place.sync();
}

}  // namespace

RolledSink::RolledSink(const DeliveryOptions& options)
    : names_(options.output_file),
      // The leftovers of a run with another state may hold records that nobody will send again.
      tag_(sys::formatted(
          "{:016x}", std::hash<std::string>{}(options.output_file + '\0' + options.state_file))),
      highest_batch_(highest_label(names_.directory, names_.prefix, names_.suffix)) {
  Partial::remove_leftovers(names_.directory, tag_);
  const Partial trial(names_.directory, tag_);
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
    give_name(path, segment.final_path);
  }
}

size_t RolledSink::write(std::string_view records, const std::string& batch) {
  if (batch.empty()) {
    stray_ += records;
    return records.size();
  }
  File& file = files_.try_emplace(batch, names_.directory, tag_).first->second;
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
    segments.push_back({file.partial.path(), names_.path_for(batch), file.length});
  }
  if (!segments.empty()) sys::sync_directory(names_.directory);
  return segments;
}

void RolledSink::publish() {
  for (auto entry = files_.begin(); entry != files_.end();) {
    const auto& [batch, file] = *entry;
    if (file.is_complete) give_name(file.partial.path(), names_.path_for(batch));
    entry = file.is_complete ? files_.erase(entry) : std::next(entry);
  }
}

}  // namespace dirwatch
