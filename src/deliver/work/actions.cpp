#include "deliver/work/actions.h"

#include <unistd.h>

#include "deliver/files/claim.h"
#include "model/own_names.h"
#include "model/scope.h"
#include "sys/log.h"

namespace dirwatch::deliver {
namespace {

/// The other half is for scans, records and the control socket.
uint64_t descriptors_for_jobs() {
  return static_cast<uint64_t>(::sysconf(_SC_OPEN_MAX)) / 2;
}

uint64_t affordable_jobs(const DeliveryOptions& options) {
  constexpr uint64_t kDescriptorsPerJob = 8;
  const uint64_t most = std::max<uint64_t>(1, descriptors_for_jobs() / kDescriptorsPerJob);
  if (options.jobs <= most || (options.output_dir.empty() && !options.takes_files())) {
    return options.jobs;
  }
  sys::log("running only {} at once (raise the limit on open files, ulimit -n)",
           sys::counted(most, "job"));
  return most;
}

std::optional<Destination> destination(const std::string& path, std::string_view option,
                                       const std::optional<std::string>& name) {
  if (path.empty()) return std::nullopt;
  return Destination{path, option, Template(name.value_or("{rel}"), Template::Dates::Yes)};
}

/// A PATH that is missing now fails in the same way later, for each file.
void try_lock(Resolver& resolver, const std::string& path) {
  Place place;
  try {
    place = resolver.below(path, sys::formatted("{}", ::getpid()));
  } catch (const sys::Error&) {
    return;
  }
  try {
    Claims(Claims::Purpose::Sharing).take(place, sys::mount_of(path).share);
  } catch (const sys::Error& error) {
    throw sys::Error("--shared: {}", error.what());
  }
}

}  // namespace

Actions::Actions(DeliveryOptions given, const std::vector<std::string>& paths, System system,
                 std::set<std::string> mount_points)
    : options(std::move(given)),
      system(std::move(system)),
      companions(options.sets),
      jobs(affordable_jobs(options)),
      open_files(std::max<uint64_t>(1, descriptors_for_jobs() / jobs / 2)),
      output(destination(options.output_dir, "--output-dir", options.output_name)),
      done(destination(options.move_done, "--move-done", options.move_name)),
      failed(destination(options.move_failed, "--move-failed", options.move_name)),
      mounts(std::move(mount_points)) {
  if (!options.exec.empty()) command.emplace(options.exec, !output);
  if (const std::vector<std::string>& words = options.exec_batch; !words.empty()) {
    // The restarter looks its program up for each start, and waits for one that is missing.
    batch_command = sys::Launch{options.restart ? "" : sys::find_program(words.front()), words};
  }
  set_inputs(paths);
  Resolver resolver = this->resolver();
  for (const Destination* it : destinations()) {
    try {
      if (options.dry_run) break;
      const Place inside = it->inside(resolver);
      TemporaryFile::remove_leftovers(inside, TemporaryFile::kFileTag);
      TemporaryFile::try_writing(inside, TemporaryFile::kFileTag);
    } catch (const MountGone& gone) {
      if (options.scan_only) throw sys::Error("{}: {}", it->option, gone.what());
      sys::log("{}: {}; files wait until it is back", it->option, gone.what());
    } catch (const sys::Error& error) {
      throw sys::Error("{}: {}", it->option, error.what());
    }
  }
  if (output && options.batches.enabled() &&
      this->system.files->stat(AT_FDCWD, output->path, sys::Follow::Yes).error == 0) {
    highest_batch = highest_label(output->inside(resolver).neighbours(), kBatchPrefix, "");
  }
}

void Actions::set_inputs(const std::vector<std::string>& paths) {
  if (!options.has_work()) return;
  if (output && !options.output_name && paths.size() > 1) {
    throw sys::Error(
        "with several PATHs, --output-dir needs --output-name, such as '{{root}}/{{rel}}'");
  }
  const auto inputs = std::make_shared<Inputs>();
  inputs->follows_links = options.follows_links;
  for (const std::string& path : paths) {
    inputs->paths.insert(path);
    if (!destinations().empty()) inputs->paths.insert(system.files->real_path(path));
  }
  for (const Destination* it : destinations()) {
    const std::string real = system.files->real_path(it->path);
    const auto is_inside = [&](const std::string& path) {
      return sys::is_within(system.files->real_path(path), real);
    };
    inputs->meets_destination |= !inputs->around(it->path).empty() ||
                                 !inputs->around(real).empty() ||
                                 std::ranges::any_of(paths, is_inside);
    if (inputs->paths.contains(real)) {
      throw sys::Error("{} {} is itself watched; choose another directory, or one inside it",
                       it->option, it->path);
    }
  }
  if (options.shared && !options.dry_run) {
    Resolver resolver(*system.files, inputs, mounts);
    for (const std::string& path : paths) try_lock(resolver, path);
  }
  const std::lock_guard lock(mutex_);
  inputs_ = inputs;
}

Resolver Actions::resolver() const {
  const std::lock_guard lock(mutex_);
  return {*system.files, inputs_, mounts};
}

std::vector<const Destination*> Actions::destinations() const {
  std::vector<const Destination*> all;
  for (const std::optional<Destination>* it : {&done, &failed, &output}) {
    if (it->has_value()) all.push_back(&it->value());
  }
  return all;
}

bool Actions::selects(const Change& file, const sys::FileInfo& info) const {
  const std::string_view below = file.slash_below();
  return info.type != FileType::Other &&
         Scope(options.sets.filter, {}, file.root(), false).covers(below, false) &&
         (info.size >= options.stat_filter.min_size || options.sets.filter->is_companion(below));
}

Place Actions::find_spelling(const Place& wanted, WallTime since) {
  if (!options.sets.filter->ignores_case() || !sys::is_absent(wanted.stat().error)) return wanted;
  const auto all =
      spellings_.beside(wanted, since, [&](const auto& name, Listings::Groups& groups) {
        std::string usual = companions.as_in_template(name);
        if (usual != name) groups[std::move(usual)].push_back(name);
      });
  const auto found = all->find(wanted.name());
  if (found == all->end()) return wanted;
  for (const std::string& name : found->second) {
    if (Place other = wanted.sibling(name); !sys::is_absent(other.stat().error)) return other;
  }
  return wanted;
}

}  // namespace dirwatch::deliver
