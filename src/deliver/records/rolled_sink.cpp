#include <fcntl.h>

#include <algorithm>
#include <map>
#include <utility>

#include "deliver/files/temporary_file.h"
#include "deliver/records/sink.h"
#include "model/own_names.h"
#include "sys/directory.h"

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

/// One file for each batch, hidden until the batch is complete and a checkpoint has recorded it.
///
/// The state stores each hidden file's length in the transaction that stores the events in it.
/// After a crash the file is cut back to that length and published, and so no record is in two.
class RolledSink final : public Sink {
 public:
  explicit RolledSink(const DeliveryOptions& options)
      : names_(options.output_file),
        // The leftovers of a run with another state may hold records that nobody will send again.
        tag_(sys::formatted(
            "{:016x}", std::hash<std::string>{}(options.output_file + '\0' + options.state_file))),
        highest_batch_(
            highest_label(sys::names_in(names_.directory), names_.prefix, names_.suffix)) {
    const Place place = place_at(options.output_file);
    deliver::TemporaryFile::remove_leftovers(place, tag_);
    deliver::TemporaryFile::try_writing(place, tag_);
  }

  bool may_block() const override { return true; }
  uint64_t highest_batch() const override { return highest_batch_; }
  void close() override { files_.clear(); }

  size_t write(std::string_view records, const std::string& batch) override {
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

  void end_batch(const std::string& batch) override {
    if (const auto file = files_.find(batch); file != files_.end()) file->second.is_complete = true;
  }

  void finish() override {
    for (auto& [batch, file] : files_) file.is_complete = true;
  }

  std::vector<Segment> sync() override {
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

  void publish() override {
    std::erase_if(files_, [this](const auto& entry) {
      const auto& [batch, file] = entry;
      if (file.is_complete) give_name(file.partial.place(), names_.path_for(batch));
      return file.is_complete;
    });
  }

 private:
  struct File {
    File(const Place& neighbour, std::string_view tag) : partial(neighbour, tag, 0666) {}

    deliver::TemporaryFile partial;
    uint64_t length = 0;
    bool is_complete = false;
  };

  RolledNames names_;
  std::string tag_;
  uint64_t highest_batch_;
  std::map<std::string, File> files_;  ///< By label.
  std::string stray_;                  ///< Markers that came between two batches, for the next one.
};

/// Gives its name to a file that a checkpoint recorded, if it still lacks that.
void finish_segment(const Segment& segment) {
  const std::string& path = segment.partial_path;
  const sys::FileInfo info = sys::stat_path(path, sys::Follow::No);
  if (sys::is_absent(info.error)) return;
  if (info.links > 1)
    return void(::unlink(path.c_str()));  // It was being renamed by way of a link.
  sys::Fd file = sys::open_file(path, O_WRONLY | O_NOFOLLOW);
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(segment.length)) != 0 ||
      ::fsync(file.get()) != 0) {
    sys::throw_errno("cannot finish {}", segment.final_path);
  }
  file.close();
  give_name(place_at(path), segment.final_path);
}

}  // namespace

/// A new RolledSink removes the hidden files that a crash left, so the recovery comes first.
std::shared_ptr<Sink> open_sink(const DeliveryOptions& options,
                                const std::vector<Segment>& unpublished) {
  if (!options.dry_run) std::ranges::for_each(unpublished, finish_segment);
  return options.rolls_output() ? std::make_shared<RolledSink>(options) : open_stream_sink(options);
}

}  // namespace dirwatch
