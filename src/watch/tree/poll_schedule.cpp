#include "watch/tree/poll_schedule.h"

#include <algorithm>
#include <utility>

namespace dirwatch {
namespace {

bool has_new_name(Directory& directory, const Listing& listing) {
  for (size_t position = 0; position < listing.files.size(); ++position) {
    if (directory.files.find(listing.files.name(listing.files[position])) == nullptr) return true;
  }
  return std::ranges::any_of(listing.subdirectories, [&](const std::string& name) {
    return directory.child(name) == nullptr;
  });
}

CrawlTarget target_for(const Directory& directory, const FailedFiles& failed) {
  CrawlTarget target = directory.root.target(directory);
  target.file_system = directory.file_system;
  target.device = directory.device;
  for (size_t position = 0; position < directory.files.size(); ++position) {
    const FileEntry& entry = directory.files[position];
    if (!entry.standing.is_current()) {
      target.closely.emplace(directory.files.name(entry));
    } else if (entry.is_recent && directory.file_system.share == sys::Share::Smb) {
      target.recent.emplace(directory.files.name(entry), entry.stamp);
    }
  }
  for (std::string& name : failed.names_in(std::string(sys::directory_prefix(target.path)))) {
    target.closely.insert(std::move(name));
  }
  return target;
}

}  // namespace

void PollSchedule::add(Directory& directory) {
  const Record record{.order = added_, .turn = polls_ + 1 + added_ % kCycle};
  if (records_.emplace(&directory, record).second) ++added_;
}

void PollSchedule::note(Directory& directory, const Listing& listing) {
  Record& record = records_.at(&directory);
  const DirectoryStamp stamp = listing.error == 0 ? listing.stamp : DirectoryStamp::None;
  if (stamp != DirectoryStamp::None && record.trust == Trust::Full) {
    check_mount(record, directory, listing);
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

/// A cache can make any mount look frozen for a moment, so one changed stamp clears it again.
void PollSchedule::check_mount(const Record& record, Directory& directory, const Listing& listing) {
  if (listing.stamp != record.stamp) {
    frozen_devices_.erase(listing.device);
  } else if (listing.file_system.is_remote && has_new_name(directory, listing)) {
    frozen_devices_.insert(listing.device);
  }
}

std::vector<CrawlTarget> PollSchedule::next_targets(bool everything, const FailedFiles& failed) {
  ++polls_;
  size_t files = 0;
  std::vector<std::pair<const Directory*, const Record*>> sorted;
  sorted.reserve(records_.size());
  for (const auto& [directory, record] : records_) {
    files += directory->files.size();
    sorted.emplace_back(directory, &record);
  }
  // A crawl starts with its last target. Parents go first, so that the ways to their children are
  // in the kernel's cache, and not asked for by many threads at once.
  std::ranges::sort(sorted, std::greater{}, [](const auto& it) { return it.second->order; });

  std::vector<CrawlTarget> targets;
  targets.reserve(sorted.size());
  for (const auto& [directory, record] : sorted) {
    const bool whole = everything || files <= kFewFiles || record->turn <= polls_;
    targets.push_back(target_for(*directory, failed));
    set_baseline(targets.back(), *directory, *record, whole);
  }
  return targets;
}

void PollSchedule::set_baseline(CrawlTarget& target, const Directory& directory,
                                const Record& record, bool whole) const {
  target.baseline.names = record.names;
  if (!whole && record.trust == Trust::Full && directory.error == 0) {
    target.baseline.stamp = record.stamp;
    if (!target.closely.empty() || frozen_devices_.contains(directory.device)) {
      target.baseline.files = directory.files;
    }
  } else if (record.trust == Trust::Lacking) {
    target.baseline.files = directory.files;
  }
}

}  // namespace dirwatch
