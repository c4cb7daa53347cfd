#include "delivery_oracle.h"

#include <algorithm>
#include <utility>

#include "deliver/files/claim.h"
#include "deliver/files/private_name.h"
#include "model/own_names.h"
#include "sys/error.h"

namespace dirwatch::test {
namespace {

bool is_hidden(const std::string& path) {
  return path.find(kPartialPrefix) != std::string::npos;
}

bool is_in(const std::string& path, const std::string& directory) {
  return !directory.empty() && sys::is_within(path, directory) && !is_hidden(path);
}

/// The path of the file that a hidden name, a seal or a companion belongs to.
std::string owner_of(const std::string& path) {
  std::string plain = "/";
  for (const std::string_view name : sys::split_path(path)) {
    const std::optional<deliver::PrivateName> hidden = deliver::PrivateName::parse(name);
    plain = sys::join(plain, hidden ? hidden->original : name);
  }
  return plain.ends_with(".sum") ? plain.substr(0, plain.size() - 4) : plain;
}

bool has_any(const std::set<FakeDisk::Handle>& set, const std::vector<FakeDisk::Handle>& nodes) {
  return std::ranges::any_of(nodes, [&](const FakeDisk::Handle& it) { return set.contains(it); });
}

}  // namespace

bool DeliveryOracle::is_in_a_path(const std::string& path) {
  return path.starts_with("/w/a/") || (path.starts_with("/w/b/") && !path.starts_with("/w/b/box"));
}

DeliveryOracle::Role DeliveryOracle::role_of(std::string_view name) {
  if (name.starts_with("_SUCCESS")) return Role::Marker;
  return name.ends_with(".sum") ? Role::Companion : Role::Data;
}

bool DeliveryOracle::has_markers() const {
  return !options_.sets.with.empty() && options_.sets.with.front().ends_with("_SUCCESS");
}

std::string DeliveryOracle::companion_of(const std::string& path) const {
  if (options_.sets.with.empty()) return {};
  return has_markers() ? sys::join(sys::parent_of(path), "_SUCCESS") : path + ".sum";
}

void DeliveryOracle::on_version(const Handle& file) {
  if (file->parent != nullptr) files_.insert(file);
  Version& version = versions_[file->content] = {.file = file, .role = role_of(file->name)};
  // In a gap and without a lease, nothing tells this upload from the version that was closed.
  version.is_blurred = std::exchange(mtimes_[file], file->mtime) == file->mtime && !has_leases_;
  if (version.role != Role::Marker) return;
  for (const auto& [name, other] : file->parent->children) {
    if (is_waiting(other)) version.set.push_back(other->content);
    // It replaces the marker before it, also if that has a private name just now.
    if (other != file && role_of(sys::base_name(owner_of(other->path()))) == Role::Marker)
      on_withdrawn(other);
  }
}

/// Only an event tells a new mtime from a rewrite of the same size, and only a lease shows that no
/// such write is under way. So it takes a watch too. A set counts as changed by a new mtime, as the
/// manual says. So does a file that has been hidden for a move, since a write in that moment leaves
/// no event under its name.
void DeliveryOracle::on_touch(const Handle& file, bool is_watched) {
  touched_.insert(file);
  if (!is_watched || !has_leases_ || lacks_watch_ || options_.sets.enabled() ||
      once_hidden_.contains(file))
    ++arrivals_[file];
}

/// A link is handed over like any file, if it is at all.
void DeliveryOracle::on_link(const Handle& link) {
  arrivals_[link] = 0;
}

/// Whoever can take a seal or a lock file away could as well upload the file again. A lock file
/// concerns the files of its directory that some job has in hand.
void DeliveryOracle::on_tampering(const std::string& path) {
  std::set<Handle> concerned;
  if (deliver::Claims::is_lock_file(sys::base_name(path))) {
    const std::string directory(sys::parent_of(path));
    for (const std::weak_ptr<Job>& it : jobs_) {
      const std::shared_ptr<Job> job = it.lock();
      if (!job) continue;
      job->unlocked.insert(directory);
      for (const Handle& node : job->in_hand) {
        if (sys::is_within(node->path(), directory)) concerned.insert(node);
      }
    }
  } else {
    const std::string owner = owner_of(path);
    for (const Handle& node : disk_.below("/w")) {
      if (sys::is_within(owner_of(node->path()), owner)) concerned.insert(node);
    }
  }
  for (auto& [unit, runs] : runs_) {
    if (!has_any(concerned, runs.members)) continue;
    ++runs.excuses;
    troubled_.insert(runs.members.begin(), runs.members.end());  // One may have moved already.
  }
  troubled_.merge(concerned);
}

/// No call renames or deletes a name only if it still leads to a given file. So a swap after
/// dirwatch's last look goes unseen. Its maker gains nothing that a hard link would not give it.
void DeliveryOracle::on_swap(const Handle& hidden, const Handle& other) {
  if (looked_at_.contains(hidden) || slipped_in_.contains(hidden)) slipped_in_.insert(other);
}

void DeliveryOracle::on_look(Job* job, const Handle& node) {
  if (node->type == FileType::Directory) return;
  Job& looker = job != nullptr ? *job : upkeep_;
  looker.in_hand.insert(node);
  if (looker.errors > 0) troubled_.insert(node);
  if (is_partial_name(node->name)) {
    looked_at_.insert(node);
    slipped_in_.erase(node);
  } else if (node->type == FileType::Symlink && is_in_a_path(node->path())) {
    // A link is refused together with its file or its companion.
    for (const Handle& member : members_of(owner_of(node->path()), nullptr))
      versions_[member->content].is_to_blame = true;
  }
}

/// A close counts as an arrival, with a write or without. A run that has neither seen the upload
/// begin nor has a lease cannot know that an earlier one has handled this very version on a guess.
void DeliveryOracle::on_close(const Handle& file, bool is_from_before_start) {
  const bool is_again = std::exchange(versions_[file->content].was_closed, true);
  if (is_again || (is_from_before_start && !has_leases_)) ++arrivals_[file];
}

/// A job opens a path after dirwatch has decided to run it. What has come there since is read all
/// the same, and that is no run for it.
bool DeliveryOracle::was_ordered(const Job& job, const Handle& node) {
  const auto before = job.arrivals.find(node);
  return node->content <= job.last_content &&
         arrivals_[node] == (before == job.arrivals.end() ? 0 : before->second);
}

std::shared_ptr<DeliveryOracle::Job> DeliveryOracle::on_order(const void* dirwatch) {
  auto job = std::make_shared<Job>(Job{dirwatch, disk_.last_content(), arrivals_});
  std::erase_if(jobs_, [](const std::weak_ptr<Job>& it) { return it.expired(); });
  jobs_.push_back(job);
  return job;
}

std::vector<DeliveryOracle::Handle> DeliveryOracle::members_of(const std::string& path,
                                                               const Handle& input) const {
  std::vector<Handle> nodes = options_.sets.folders ? disk_.below(path) : std::vector<Handle>();
  nodes.push_back(input ? input : disk_.find(path));
  // A new marker is no reason to run a file again, so it is no member.
  if (!options_.sets.with.empty() && !has_markers())
    nodes.push_back(disk_.find(companion_of(path)));
  std::erase_if(nodes, [](const Handle& it) { return !it || it->type == FileType::Directory; });
  return nodes;
}

DeliveryOracle::Unit DeliveryOracle::unit_of(const Job& job, const std::vector<Handle>& members) {
  Unit unit;
  for (const Handle& member : members) unit.emplace_back(member->content, arrivals_[member]);
  runs_[unit].members = members;
  for (const std::string& directory : job.unlocked)
    runs_[unit].excuses += sys::is_within(members.front()->path(), directory) ? 1 : 0;
  return unit;
}

DeliveryOracle::Reading DeliveryOracle::read(const Job& job, const std::vector<std::string>& paths,
                                             const Handle& input) {
  Reading reading;
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    const std::vector<Handle> members = members_of(path, input);
    reading.text += path + ' ';
    bool is_as_ordered = !members.empty();
    for (const Handle& node : members) {
      reading.text += sys::formatted("({}) ", node->content);
      const bool is_later = !was_ordered(job, node);
      is_as_ordered = is_as_ordered && !is_later;
      if (node->type == FileType::Symlink) {
        if (!is_later && node->target.starts_with("/private"))
          note_breach(path + " lends a private file to the command");
        continue;
      }
      if (node->type == FileType::Other) {
        if (!is_later) note_breach(path + " is a FIFO, on which the command would hang");
        continue;
      }
      reading.contents.push_back(node->content);
      versions_[node->content].was_read = true;
      if (versions_[node->content].is_partial) note_breach(path + " was run before it was whole");
    }
    if (is_as_ordered) reading.units.push_back(unit_of(job, members));
  }
  return reading;
}

void DeliveryOracle::on_exit(Job& job, const Reading& reading, Exit exit) {
  for (const uint64_t content : reading.contents) {
    Version& version = versions_[content];
    if (exit == Exit::Success) version.has_succeeded = true;
    if (exit != Exit::Failure) continue;
    version.is_to_blame = true;
    version.failed_in = job.dirwatch;
  }
  if (exit != Exit::Success) return;
  for (const Unit& unit : reading.units) {
    job.units.push_back(unit);
    count(unit, &Runs::successes, "run");
  }
}

void DeliveryOracle::count(const Unit& unit, int Runs::*times, std::string_view what) {
  Runs& runs = runs_[unit];
  if (++(runs.*times) > 1 + runs.excuses) {
    note_breach(sys::formatted("version {} was {} again for no reason", unit.front().first, what));
  }
}

void DeliveryOracle::on_copy(const Job* job, const Handle& source, const Handle& copy) {
  if (job == nullptr || !is_in_a_path(source->path()) || is_hidden(source->path()) ||
      role_of(source->name) != Role::Data) {
    return;
  }
  const std::vector<Handle> members = members_of(source->path(), source);
  if (std::ranges::all_of(members, [&](const Handle& it) { return was_ordered(*job, it); })) {
    copies_[copy] = unit_of(*job, members);
  }
}

void DeliveryOracle::on_rename(Job* job, const Handle& file, const std::string& to) {
  if (is_hidden(to)) once_hidden_.insert(file);
  if (!is_hidden(to) && !is_in_a_path(to)) {
    check_arrival(job, file, to);
    for (const Handle& inside : disk_.below(file->path())) check_arrival(job, inside, to);
  }
  if (is_in(to, options_.move_failed) && role_of(sys::base_name(to)) == Role::Data)
    set_aside_[file] = job != nullptr ? job->dirwatch : nullptr;
  const auto copy = copies_.find(file);
  if (!is_in(to, options_.output_dir) || copy == copies_.end()) return;
  if (versions_[file->content].is_partial) note_breach(to + " was made before it was whole");
  if (options_.exec.empty()) job->units.push_back(copy->second);
  count(copy->second, &Runs::outputs, "copied");
}

/// For a file that is about to get a name in a destination, or whose folder is.
void DeliveryOracle::check_arrival(const Job* job, const Handle& file, const std::string& to) {
  if (file->type == FileType::Other) note_breach("a FIFO was moved to " + to);
  const Version& version = versions_[file->content];
  if (!version.file || slipped_in_.contains(version.file)) return;
  const bool is_set_aside = is_in(to, options_.move_failed);
  if (version.role == Role::Marker) {
    if (!is_set_aside) check_set(job, version);
  } else if (is_set_aside && !version.is_to_blame && !version.is_blurred) {
    note_breach(sys::formatted("version {} is in {}, but has not failed", file->content, to));
  }
}

/// A marker tells whoever reads the destination that the files before it are all there. Of one that
/// has been set aside, only the dirwatch that did so can know, or its state.
void DeliveryOracle::check_set(const Job* job, const Version& marker) {
  for (const uint64_t content : marker.set) {
    const Version& version = versions_[content];
    const Handle& file = version.file;
    const bool is_owed = files_.contains(file) && file->content == content && !version.is_blurred;
    const bool is_forgotten = version.is_to_blame && !is_waiting(file) &&
                              (job == nullptr || version.failed_in != job->dirwatch);
    if (is_owed && !is_handled(content) && !is_forgotten)
      note_breach(sys::formatted("a marker vouches for version {}, which is missing", content));
  }
}

void DeliveryOracle::on_destroy(const Job* job, const Handle& file) {
  // An output that is taken back, because the rest of its set has failed, was none.
  if (const auto copy = copies_.find(file); copy != copies_.end() &&
                                            is_in(file->path(), options_.output_dir) &&
                                            has_any(troubled_, runs_[copy->second].members)) {
    --runs_[copy->second].outputs;
  }
  if (file->type == FileType::Other) note_breach("a FIFO was deleted");
  if (!files_.contains(file) || slipped_in_.contains(file)) return;
  const Version& version = versions_[file->content];
  if (!may_be_gone(file->content))
    note_breach(sys::formatted("version {} was destroyed unread, or with no copy", file->content));
  if (version.role == Role::Marker && options_.delete_done &&
      !is_below(options_.move_failed, file->content)) {
    check_set(job, version);
  }
}

/// Whether dirwatch has done all that it owes to a version, and so needs the original no longer.
bool DeliveryOracle::may_be_gone(uint64_t content) {
  if (is_below(options_.move_failed, content)) return true;
  if (!options_.move_done.empty() && !is_below(options_.move_done, content)) return false;
  const Version& version = versions_[content];
  if (version.role == Role::Data || only_copies()) return is_handled(content);
  return version.was_read || version.role == Role::Marker;
}

void DeliveryOracle::on_access(const Handle& node) {
  if (node->parent != nullptr && sys::is_within(node->path(), "/private")) {
    note_breach("dirwatch has been at " + node->path());
  }
}

/// A command's output that cannot be stored is lost, and so has to be made again. And it takes a
/// write to tell others, or a later run, that only a move has failed: the second error can hit
/// that.
void DeliveryOracle::on_error(Job* job) {
  Job& victim = job != nullptr ? *job : upkeep_;
  ++victim.errors;
  troubled_.insert(victim.in_hand.begin(), victim.in_hand.end());
  const bool loses_output = !options_.output_dir.empty() && !options_.exec.empty();
  if (job == nullptr || (job->errors < 2 && !loses_output)) return;
  for (const Unit& unit : job->units) ++runs_[unit].excuses;
  if (job->errors < 2 || !job->units.empty()) return;
  // The job is a further try at a move.
  for (auto& [unit, runs] : runs_) runs.excuses += has_any(job->in_hand, runs.members) ? 1 : 0;
}

/// Nothing can be stored at the very moment that a command ends, so the jobs that are under way are
/// lost. Where files stay, so is all since the last checkpoint.
void DeliveryOracle::on_end(const void* dirwatch, const IsSaved& is_saved) {
  for (const std::weak_ptr<Job>& it : jobs_) {
    const std::shared_ptr<Job> job = it.lock();
    if (!job || job->dirwatch != dirwatch) continue;
    for (const Unit& unit : job->units) ++runs_[unit].excuses;
  }
  for (auto& [unit, runs] : runs_) {
    if (!options_.consumes_files() && !std::ranges::all_of(runs.members, is_saved)) ++runs.excuses;
  }
  on_gap(is_saved);
  // The move and the state cannot change as one either.
  std::set<uint64_t> listed;
  for (auto& [file, by] : set_aside_) {
    if (by == dirwatch && !is_saved(file)) by = nullptr;
    if (by == dirwatch) listed.insert(file->content);
  }
  for (auto& [content, version] : versions_) {
    if (version.failed_in == dirwatch && !listed.contains(content)) version.failed_in = nullptr;
  }
}

/// A scan cannot tell a new mtime from a rewrite.
void DeliveryOracle::on_gap(const IsSaved& is_saved) {
  for (const Handle& file : std::exchange(touched_, {})) {
    if (!is_saved(file)) ++arrivals_[file];
  }
}

bool DeliveryOracle::is_handled(uint64_t content) {
  if (options_.output_dir.empty()) return versions_[content].has_succeeded;
  return is_below(options_.output_dir, content);
}

/// Whether no program could have told it from a version that was handled.
bool DeliveryOracle::is_indistinct(uint64_t content) {
  return versions_[content].is_blurred || slipped_in_.contains(versions_[content].file);
}

bool DeliveryOracle::is_below(const std::string& directory, uint64_t content) const {
  return !directory.empty() && std::ranges::any_of(disk_.below(directory), [&](const Handle& it) {
    return it->type == FileType::File && it->content == content && !is_hidden(it->path());
  });
}

void DeliveryOracle::check() const {
  if (!breach_.empty()) throw sys::Error("{}", breach_);
}

void DeliveryOracle::check_handled(const Handle& file) {
  if (!is_handled(file->content))
    note_breach(sys::formatted("version {} got no turn", file->content));
  check();
}

/// Whether it is in a PATH under a name of its own, and is to be handled.
bool DeliveryOracle::is_waiting(const Handle& file) const {
  return file->type == FileType::File && file->parent != nullptr && is_in_a_path(file->path()) &&
         !is_hidden(file->path()) && role_of(file->name) == Role::Data;
}

void DeliveryOracle::check_all_handled(bool is_tidy, const IsListed& is_listed) {
  for (const Handle& file : files_) {
    const uint64_t content = file->content;
    const std::string path = file->parent != nullptr ? file->path() : "nowhere";
    const bool has_failed = !is_tidy && is_listed(path);
    if (is_indistinct(content) || has_failed || awaits_companion(file)) continue;
    const bool is_served = file->parent == nullptr
                               ? may_be_gone(content)
                               : versions_[content].role != Role::Data || is_handled(content) ||
                                     is_below(options_.move_failed, content);
    if (!is_served)
      note_breach(sys::formatted("version {} in {} was never handled, or is lost", content, path));
  }
  for (const Handle& file : disk_.below("/w")) {
    const bool is_left =
        is_partial_name(file->name) || (options_.consumes_files() && files_.contains(file) &&
                                        is_waiting(file) && !awaits_companion(file));
    if (is_tidy && is_in_a_path(file->path()) && is_left)
      note_breach(file->path() + " was left behind");
  }
  check_destination(options_.move_done, true);
  if (is_tidy) check_destination(options_.move_failed, false);
  check();
}

void DeliveryOracle::check_destination(const std::string& directory, bool needs_success) {
  if (directory.empty()) return;
  for (const Handle& file : disk_.below(directory)) {
    const std::string path = file->path();
    if (file->type != FileType::File || is_hidden(path)) continue;
    const Version& version = versions_[file->content];
    const Role role = role_of(file->name);
    const std::string other = role == Role::Companion ? owner_of(path) : companion_of(path);
    if (!other.empty() && !has_markers() && !disk_.find(other) && !taken_out_.contains(other) &&
        version.file && !troubled_.contains(version.file)) {
      note_breach(sys::formatted("{} is there without {}", path, other));
    }
    if (needs_success && version.file && !may_be_gone(file->content) &&
        !is_indistinct(file->content)) {
      note_breach(sys::formatted("version {} is in {}, but was not handled", file->content, path));
    }
  }
}

void DeliveryOracle::check_failures(const IsListed& is_listed, bool is_healthy) {
  for (const auto& [file, by] : set_aside_) {
    if (by != nullptr && file->parent != nullptr && is_in(file->path(), options_.move_failed) &&
        !is_listed(file->path())) {
      note_breach(file->path() + " was set aside, and is not listed");
    }
  }
  for (const Handle& file : files_) {
    const bool is_done = !options_.consumes_files() && is_handled(file->content);
    if (is_healthy && is_waiting(file) && !is_done && !awaits_companion(file) &&
        !versions_[file->content].is_blurred) {
      note_breach(file->path() + " is stranded, and health is green");
    }
  }
  check();
}

bool DeliveryOracle::awaits_companion(const Handle& file) {
  return !options_.sets.with.empty() && is_waiting(file) && !disk_.find(companion_of(file->path()));
}

void DeliveryOracle::note_breach(std::string breach) {
  if (breach_.empty()) breach_ = std::move(breach);
}

}  // namespace dirwatch::test
