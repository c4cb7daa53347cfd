#include "delivery_oracle.h"

#include <algorithm>
#include <utility>

#include "model/own_names.h"
#include "sys/error.h"

namespace dirwatch::test {
namespace {

bool is_in_a_path(const std::string& path) {
  return path.starts_with("/w/a/") || path.starts_with("/w/b/");
}

}  // namespace

void DeliveryOracle::on_version(const Handle& file) {
  if (file->parent != nullptr) files_.insert(file);
  const bool shares_mtime = std::exchange(mtimes_[file], file->mtime) == file->mtime;
  // In a gap and without a lease, nothing tells this upload from the version that was closed.
  if (shares_mtime && !has_leases_) blurred_.insert(file);
  versions_[file->content] = {.written = disk_.now,
                              .is_companion = file->name.ends_with(".sum"),
                              .shares_mtime = shares_mtime};
}

/// What was taken as finished on a guess is reported again at its close. So is what was found in
/// the place of an earlier version, and could not be told from that.
void DeliveryOracle::on_closed(const Handle& file) {
  if (!has_leases_ || versions_[file->content].shares_mtime) excuse(file);
}

/// After a gap a new mtime is a change, and it is to any dirwatch that starts later. Without
/// a lease, it also is during a move.
void DeliveryOracle::on_touch(const Handle& file) {
  touched_[file] = disk_.now;
  if (has_gaps_ || has_erred_ || !has_leases_) excuse(file);
}

/// With a new mtime too, it may be taken for a change of the file that it replaces.
void DeliveryOracle::on_renamed(const Handle& file, bool replaces) {
  excuse(file);
  if (replaces) excuse(file);
}

DeliveryOracle::Reading DeliveryOracle::read(const std::vector<std::string>& paths,
                                             const Handle& input) {
  Reading reading;
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    std::vector<Handle> nodes = disk_.below(path);
    nodes.push_back(input ? input : disk_.find(path));
    reading.text += path + ' ';
    for (const Handle& node : nodes) {
      if (!node || node->type != FileType::File) continue;
      reading.files.push_back({node, node->content});
      reading.text += sys::formatted("({}) ", node->content);
      Version& version = versions_[node->content];
      version.was_tried = true;
      // It has come back under a number, since its name was taken while it was set aside.
      if (path.find('.') != std::string::npos) excuse(node);
      // Its own event is still to come, and within one step of the clock that may be another's.
      if (disk_.now - version.written <= disk_.file_system.mtime_step() + 10ms) excuse(node);
    }
  }
  return reading;
}

void DeliveryOracle::on_exit(const Reading& reading, bool has_succeeded) {
  if (!has_succeeded) return;
  // A set is run again when any of it changes, and a batch has a record for each event.
  const bool may_repeat =
      options_.sets.enabled() || (!options_.exec_batch.empty() && !options_.consumes_files());
  for (const auto& [node, content] : reading.files) {
    Version& version = versions_[content];
    if (++version.successes > 1 + version.excuses && !may_repeat) {
      note_breach(sys::formatted("version {} was run again for no reason", content));
    }
  }
}

void DeliveryOracle::on_destroy(const Handle& file) {
  if (!files_.contains(file) || versions_[file->content].is_companion) return;
  // Where it is not handled but tried, a copy has to be in the place for failures.
  if (is_handled(file->content) || is_below(options_.move_failed, file->content)) return;
  note_breach(sys::formatted("version {} was destroyed unread", file->content));
}

/// An output that could not be published is made again, a look that fails proves nothing, and
/// after two errors a file may not get its name back. No dirwatch knows of another's failed move.
void DeliveryOracle::on_error(std::string_view call) {
  const bool is_second = std::exchange(has_erred_, true);
  if (is_second || options_.shared || !options_.output_dir.empty() ||
      (call != "rename" && call != "unlink"))
    excuse_all();
  for (const auto& [file, time] : touched_) excuse(file);
}

void DeliveryOracle::on_crash() {
  has_forgotten_ = true;
  excuse_all();
}

void DeliveryOracle::on_start() {
  if (std::exchange(has_started_, true) && !options_.keeps_state()) on_crash();
  for (const auto& [file, time] : touched_) excuse(file);
  touched_.clear();
}

void DeliveryOracle::excuse_all() {
  for (auto& [content, version] : versions_) ++version.excuses;
}

bool DeliveryOracle::is_handled(uint64_t content) {
  Version& version = versions_[content];
  if (options_.output_dir.empty()) return version.successes > 0;
  return is_below(options_.output_dir, content);
}

bool DeliveryOracle::is_below(const std::string& directory, uint64_t content) const {
  return !directory.empty() && std::ranges::any_of(disk_.below(directory), [&](const Handle& it) {
    return it->type == FileType::File && it->content == content &&
           it->path().find(kPartialPrefix) == std::string::npos;
  });
}

void DeliveryOracle::check() const {
  if (!breach_.empty()) throw sys::Error("{}", breach_);
}

void DeliveryOracle::check_turns(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const Handle file = disk_.find(path);
    if (file && !is_handled(file->content)) note_breach(path + " got no turn");
  }
  check();
}

void DeliveryOracle::check_all_handled(bool is_tidy) {
  for (const Handle& file : files_) {
    const std::string path = file->parent != nullptr ? file->path() : "nowhere";
    const bool has_moved = file->parent != nullptr && !is_in_a_path(path);
    const uint64_t content = file->content;
    // An upload that goes on at its destination is followed only by a dirwatch that remembers it.
    if (versions_[content].is_companion || is_handled(content) || blurred_.contains(file) ||
        is_below(options_.move_failed, content) || (has_moved && !has_leases_ && has_forgotten_) ||
        (!is_tidy && is_in_a_path(path) &&
         (lacks_companion(file) || versions_[content].was_tried))) {
      continue;
    }
    if (!lacks_companion(file)) {
      note_breach(sys::formatted("version {} in {} was never handled", content, path));
    }
  }
  for (const Handle& file : disk_.below("/w")) {
    const std::string path = file->path();
    const bool is_left =
        is_partial_name(file->name) || (options_.consumes_files() && file->type == FileType::File &&
                                        !file->name.ends_with(".sum") && !lacks_companion(file));
    if (is_tidy && is_in_a_path(path) && is_left) note_breach(path + " was left behind");
  }
  if (is_tidy) check_destination(options_.move_done, true);
  if (is_tidy) check_destination(options_.move_failed, false);
  check();
}

void DeliveryOracle::check_destination(const std::string& directory, bool needs_success) {
  if (directory.empty()) return;
  for (const Handle& file : disk_.below(directory)) {
    const std::string path = file->path();
    if (file->type != FileType::File || path.find(kPartialPrefix) != std::string::npos) continue;
    const bool is_companion = path.ends_with(".sum");
    const std::string other = is_companion ? path.substr(0, path.size() - 4) : path + ".sum";
    if (!options_.sets.with.empty() && !disk_.find(other) && !has_erred_) {
      note_breach(sys::formatted("{} is there without {}", path, other));
    }
    if (needs_success && !is_companion && !is_handled(file->content) && !blurred_.contains(file) &&
        (has_leases_ || !has_forgotten_)) {
      note_breach(sys::formatted("version {} is in {}, but was not handled", file->content, path));
    }
  }
}

bool DeliveryOracle::lacks_companion(const Handle& file) const {
  return !options_.sets.with.empty() && file->type == FileType::File && file->parent != nullptr &&
         is_in_a_path(file->path()) && !is_partial_name(file->name) &&
         !file->name.ends_with(".sum") && !disk_.find(file->path() + ".sum");
}

void DeliveryOracle::note_breach(std::string breach) {
  if (breach_.empty()) breach_ = std::move(breach);
}

}  // namespace dirwatch::test
