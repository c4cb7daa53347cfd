#include "watch/tree/poll_schedule.h"

namespace dirwatch {
namespace {

bool has_new_name(Directory& directory, const Listing& listing) {
  for (const FileEntry& entry : listing.files) {
    if (directory.files.find(listing.files.name(entry)) == nullptr) return true;
  }
  return std::ranges::any_of(listing.subdirectories, [&](const std::string& name) {
    return directory.child(name) == nullptr;
  });
}

}  // namespace

void PollSchedule::set_polled(Directory& directory, bool polled) {
  if (std::exchange(directory.polled, polled) == polled) return;
  if (polled) {
    directory.poll_order = added_++;
    records_[directory.poll_order] = {&directory, polls_ + 1 + directory.poll_order % kCycle};
  } else {
    records_.erase(directory.poll_order);
  }
}

void PollSchedule::note(Directory& directory, const Listing& listing) {
  Record& record = records_.at(directory.poll_order);
  const DirectoryStamp stamp = listing.error == 0 ? listing.stamp : DirectoryStamp::None;
  if (stamp != DirectoryStamp::None && record.trust == Trust::Full) {
    // A cache can make any mount look frozen for a moment, so one changed stamp clears it again.
    if (stamp != record.stamp) {
      frozen_devices_.erase(listing.device);
    } else if (listing.file_system.is_remote && has_new_name(directory, listing)) {
      frozen_devices_.insert(listing.device);
    }
  }
  // A poll may be dropped half way, so a turn is over only when its listing comes.
  if (listing.target->baseline.stamp == DirectoryStamp::None) {
    while (record.turn <= polls_) record.turn += kCycle;
  }
  record.names = stamp == DirectoryStamp::None ? 0 : listing.names;
  if (std::exchange(record.stamp, stamp) != stamp) record.stamp_seen = listing.time;
  // If the server's clock is ahead, a stamp looks young for long, but having lasted proves its age.
  const bool is_old = !listing.is_stamp_young ||
                      listing.time - record.stamp_seen > listing.file_system.mtime_step();
  if (stamp == DirectoryStamp::None) {
    record.trust = listing.may_skip_names ? Trust::Lacking : Trust::None;
  } else {
    record.trust = is_old ? Trust::Full : Trust::None;
  }
}

std::vector<CrawlTarget> PollSchedule::next_targets(bool everything, const Tree& tree) {
  ++polls_;
  size_t files = 0;
  for (const auto& [order, record] : records_) files += record.directory->files.size();
  std::vector<CrawlTarget> targets;
  targets.reserve(records_.size());
  for (const auto& [order, record] : records_) {
    const bool whole = everything || files <= kFewFiles || record.turn <= polls_;
    targets.push_back(target_for(record, whole, tree));
  }
  return targets;
}

CrawlTarget PollSchedule::target_for(const Record& record, bool whole, const Tree& tree) const {
  const Directory& directory = *record.directory;
  CrawlTarget target = directory.root.target(directory);
  target.device = directory.device;
  for (const FileEntry& entry : directory.files) {
    if (!entry.standing.is_current()) {
      target.closely.emplace(directory.files.name(entry));
    } else if (entry.is_recent && directory.file_system.share == sys::Share::Smb) {
      target.recent.emplace(directory.files.name(entry), entry.stamp);
    }
  }
  for (const std::string& name : tree.failed_in(sys::directory_prefix(target.path)))
    target.closely.insert(name);

  const bool is_trusted = !whole && record.trust == Trust::Full && directory.error == 0;
  const bool is_read = !target.closely.empty() || frozen_devices_.contains(directory.device);
  target.baseline.names = record.names;
  if (is_trusted) target.baseline.stamp = record.stamp;
  if (is_trusted ? is_read : record.trust == Trust::Lacking)
    target.baseline.files = directory.files;
  return target;
}

}  // namespace dirwatch
