#include "delivery_oracle.h"

#include <algorithm>
#include <utility>

#include "model/own_names.h"
#include "sys/error.h"

namespace dirwatch::test {
namespace {

bool is_in_a_path(const std::string& path) {
  return path.starts_with("/w/a/") || (path.starts_with("/w/b/") && !path.starts_with("/w/b/box"));
}

bool is_hidden(const std::string& path) {
  return path.find(kPartialPrefix) != std::string::npos;
}

bool is_in(const std::string& path, const std::string& directory) {
  return !directory.empty() && sys::is_within(path, directory) && !is_hidden(path);
}

}  // namespace

void DeliveryOracle::on_version(const Handle& file) {
  if (file->parent != nullptr) files_.insert(file);
  // In a gap and without a lease, nothing tells this upload from the version that was closed.
  if (std::exchange(mtimes_[file], file->mtime) == file->mtime && !has_leases_)
    blurred_.insert(file);
  versions_[file->content] = {.is_companion = file->name.ends_with(".sum")};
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

/// Whoever can take a seal or a lock file away could as well upload the file again.
void DeliveryOracle::on_tampering() {
  was_tampered_with_ = true;
  for (auto& [unit, runs] : runs_) ++runs.excuses;
  for (const std::weak_ptr<Job>& it : jobs_) {
    if (const std::shared_ptr<Job> job = it.lock()) job->may_lack_claim = true;
  }
}

/// No call renames or deletes a name only if it still leads to a given file. So a swap after
/// dirwatch's last look goes unseen. Its maker gains nothing that a hard link would not give it.
void DeliveryOracle::on_swap(const Handle& hidden, const Handle& other) {
  if (looked_at_.contains(hidden) || slipped_in_.contains(hidden)) slipped_in_.insert(other);
}

void DeliveryOracle::on_look(const Handle& node) {
  if (!is_partial_name(node->name)) return;
  looked_at_.insert(node);
  slipped_in_.erase(node);
}

/// A close counts as an arrival, with a write or without. A run that has neither seen the upload
/// begin nor has a lease cannot know that an earlier one has handled this very version on a guess.
void DeliveryOracle::on_close(const Handle& file, bool is_from_before_start) {
  if (is_from_before_start && !has_leases_) ++arrivals_[file];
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
  if (!options_.sets.with.empty()) nodes.push_back(disk_.find(path + ".sum"));
  std::erase_if(nodes, [](const Handle& it) { return !it || it->type == FileType::Directory; });
  return nodes;
}

DeliveryOracle::Unit DeliveryOracle::unit_of(const Job& job, const std::vector<Handle>& members) {
  Unit unit;
  for (const Handle& member : members) unit.emplace_back(member->content, arrivals_[member]);
  runs_[unit].members = members;
  if (job.may_lack_claim) ++runs_[unit].excuses;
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
      reading.contents.push_back(node->content);
      if (versions_[node->content].is_partial) note_breach(path + " was run before it was whole");
    }
    if (is_as_ordered) reading.units.push_back(unit_of(job, members));
  }
  return reading;
}

void DeliveryOracle::on_exit(Job& job, const Reading& reading, bool has_succeeded) {
  if (!has_succeeded) return;
  for (const uint64_t content : reading.contents) versions_[content].has_succeeded = true;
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
      source->name.ends_with(".sum")) {
    return;
  }
  const std::vector<Handle> members = members_of(source->path(), source);
  if (std::ranges::all_of(members, [&](const Handle& it) { return was_ordered(*job, it); })) {
    copies_[copy] = unit_of(*job, members);
  }
}

void DeliveryOracle::on_rename(Job* job, const Handle& file, const std::string& to) {
  if (is_hidden(to)) once_hidden_.insert(file);
  if (is_in(to, options_.move_failed) && !to.ends_with(".sum"))
    set_aside_[file] = job != nullptr ? job->dirwatch : nullptr;
  const auto copy = copies_.find(file);
  if (!is_in(to, options_.output_dir) || copy == copies_.end()) return;
  if (versions_[file->content].is_partial) note_breach(to + " was made before it was whole");
  if (options_.exec.empty()) job->units.push_back(copy->second);
  count(copy->second, &Runs::outputs, "copied");
}

void DeliveryOracle::on_destroy(const Handle& file) {
  // An output that is taken back, because the rest of its set has failed, was none.
  if (const auto copy = copies_.find(file);
      copy != copies_.end() && is_in(file->path(), options_.output_dir) && has_erred_) {
    --runs_[copy->second].outputs;
  }
  if (!files_.contains(file) || versions_[file->content].is_companion || slipped_in_.contains(file))
    return;
  // Where it is not handled but tried, a copy has to be in the place for failures.
  if (is_handled(file->content) || is_below(options_.move_failed, file->content)) return;
  note_breach(sys::formatted("version {} was destroyed unread", file->content));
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
  has_erred_ = true;
  const bool loses_output = !options_.output_dir.empty() && !options_.exec.empty();
  if (job == nullptr || (++job->errors < 2 && !loses_output)) return;
  for (const Unit& unit : job->units) ++runs_[unit].excuses;
  for (const auto& [unit, runs] : runs_) {
    if (job->errors >= 2 && job->units.empty() &&
        std::ranges::all_of(runs.members, [&](const Handle& it) {
          return it->parent != nullptr && is_in_a_path(it->path());
        })) {
      ++runs_[unit].excuses;
    }
  }
}

/// Nothing can be stored at the very moment that a command ends, so the jobs that are under way are
/// lost. Where files stay, so is all since the last checkpoint. A later run cannot tell a new mtime
/// from a rewrite.
void DeliveryOracle::on_end(const void* dirwatch,
                            const std::function<bool(const Handle&)>& is_saved) {
  for (const std::weak_ptr<Job>& it : jobs_) {
    const std::shared_ptr<Job> job = it.lock();
    if (!job || job->dirwatch != dirwatch) continue;
    for (const Unit& unit : job->units) ++runs_[unit].excuses;
  }
  for (auto& [unit, runs] : runs_) {
    if (!options_.consumes_files() && !std::ranges::all_of(runs.members, is_saved)) ++runs.excuses;
  }
  for (const Handle& file : std::exchange(touched_, {})) {
    if (!is_saved(file)) ++arrivals_[file];
  }
  // The move and the state cannot change as one either.
  for (auto& [file, by] : set_aside_) {
    if (by == dirwatch && !is_saved(file)) by = nullptr;
  }
}

bool DeliveryOracle::is_handled(uint64_t content) {
  if (options_.output_dir.empty()) return versions_[content].has_succeeded;
  return is_below(options_.output_dir, content);
}

bool DeliveryOracle::is_below(const std::string& directory, uint64_t content) const {
  return !directory.empty() && std::ranges::any_of(disk_.below(directory), [&](const Handle& it) {
    return it->type == FileType::File && it->content == content && !is_hidden(it->path());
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

/// Whether it is in a PATH under a name of its own, and is to be handled.
bool DeliveryOracle::is_waiting(const Handle& file) const {
  return file->type == FileType::File && file->parent != nullptr && is_in_a_path(file->path()) &&
         !is_hidden(file->path()) && !file->name.ends_with(".sum");
}

void DeliveryOracle::check_all_handled(bool is_tidy, const IsListed& is_listed) {
  for (const Handle& file : files_) {
    const uint64_t content = file->content;
    const std::string path = file->parent != nullptr ? file->path() : "nowhere";
    const bool has_failed = !is_tidy && is_listed(path);
    if (versions_[content].is_companion || is_handled(content) || blurred_.contains(file) ||
        is_below(options_.move_failed, content) || has_failed || awaits_companion(file) ||
        slipped_in_.contains(file)) {
      continue;
    }
    note_breach(sys::formatted("version {} in {} was never handled", content, path));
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
    const bool is_companion = path.ends_with(".sum");
    const std::string other = is_companion ? path.substr(0, path.size() - 4) : path + ".sum";
    if (!options_.sets.with.empty() && !disk_.find(other) && !has_erred_ && !was_tampered_with_ &&
        has_leases_) {
      note_breach(sys::formatted("{} is there without {}", path, other));
    }
    if (needs_success && !is_companion && !is_handled(file->content) && !blurred_.contains(file) &&
        !slipped_in_.contains(file)) {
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
        !blurred_.contains(file)) {
      note_breach(file->path() + " is stranded, and health is green");
    }
  }
  check();
}

bool DeliveryOracle::awaits_companion(const Handle& file) {
  return !options_.sets.with.empty() && is_waiting(file) && !disk_.find(file->path() + ".sum");
}

void DeliveryOracle::note_breach(std::string breach) {
  if (breach_.empty()) breach_ = std::move(breach);
}

}  // namespace dirwatch::test
