#include "deliver/records/rolled_sink.h"

#include <fcntl.h>

#include <algorithm>

#include "deliver/files/place.h"
#include "sys/directory.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

/// Each costs two descriptors until the next checkpoint.
constexpr std::ptrdiff_t kMaxCompleteFiles = 64;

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
          "{:016x}", std::hash<std::string>{}(options.output_file + '\0' + options.state_file))) {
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

void RolledSink::add(std::string_view record, const Batch& batch) {
  if (!batch) {
    stray_ += record;
    return;
  }
  const auto found = std::find_if(files_.rbegin(), files_.rend(),
                                  [&](const File& file) { return file.batch.lock() == batch; });
  File& file = found != files_.rend() ? *found : files_.emplace_back();
  if (file.final_path.empty()) {
    file.batch = batch;
    file.final_path = names_.path_for(*batch);
  }
  backlog_ += stray_.size() + record.size();
  file.unwritten.append(std::exchange(stray_, {})).append(record);
}

void RolledSink::flush() {
  for (File& file : files_) {
    if (file.unwritten.empty()) continue;
    if (!file.partial) file.partial.emplace(names_.directory, tag_);
    if (!sys::write_all(file.partial->fd(), file.unwritten)) file.partial->fail();
  }
  // No length grows unless all do, since the events are acknowledged together.
  for (File& file : files_) file.length += std::exchange(file.unwritten, {}).size();
  backlog_ = 0;
}

bool RolledSink::has_room() const {
  const auto is_complete = [](const File& file) { return file.batch.expired(); };
  return backlog_ < kMaxBacklog && std::ranges::count_if(files_, is_complete) < kMaxCompleteFiles;
}

bool RolledSink::awaits_checkpoint() const {
  return std::ranges::any_of(files_, [](const File& file) { return file.batch.expired(); });
}

std::vector<Segment> RolledSink::sync() {
  std::vector<Segment> segments;
  for (File& file : files_) {
    file.complete = file.batch.expired();
    if (!file.partial || file.length == 0) continue;
    Partial& partial = *file.partial;
    const bool write_failed = !file.unwritten.empty() && partial.fd() >= 0;
    if (write_failed && ::ftruncate(partial.fd(), static_cast<off_t>(file.length)) != 0) {
      partial.fail();
    }
    file.complete ? partial.close() : partial.sync();
    partial.keep();
    segments.push_back({partial.path(), file.final_path, file.length});
  }
  if (!segments.empty()) sys::sync_directory(names_.directory);
  return segments;
}

void RolledSink::publish() {
  for (auto file = files_.begin(); file != files_.end();) {
    if (file->complete && file->partial && file->length > 0) {
      give_name(file->partial->path(), file->final_path);
    }
    file = file->complete ? files_.erase(file) : std::next(file);
  }
}

uint64_t RolledSink::highest_label() const {
  return dirwatch::highest_label(names_.directory, names_.prefix, names_.suffix);
}

}  // namespace dirwatch
