#include "watch/apply/link_table.h"

#include "sys/error.h"
#include "watch/disk/link_tracer.h"

namespace dirwatch {

std::vector<Directory*> LinkTable::update(Directory& directory, Listing& listing) {
  if (!core_.options.follows_links) return {};
  // A poll has found that the directory has gained or lost its reason to be polled.
  const bool is_new_kind = listing.file_system != directory.file_system;
  if (is_new_kind && (listing.own_file_system || !directory.links.empty())) {
    directory.file_system = listing.file_system;
    core_.rescans.doubt(directory);
  }

  std::vector<Directory*> moved;
  for (auto next = directory.links.begin(); next != directory.links.end();) {
    auto& [name, link] = *next++;
    if (directory.polled) unbind(link);
    if (listing.error != 0 || !listing.covers(name) || listing.links.contains(name)) continue;
    if (Directory* child = directory.child(name)) moved.push_back(child);
    erase(directory, name);
  }
  for (auto& [name, found] : listing.links) {
    Link& link = directory.links[name];
    unbind(link);
    if (link.target.real != found.target.real) core_.holds.erase(directory, name);
    Directory* child = directory.child(name);
    if (child != nullptr && link.target != found.target) moved.push_back(child);
    link = std::move(found);
    link.holder = &directory;
    link.name = name;
    link.mount_gone = core_.mounts.check(link.target.real, link.target.mount_point);
    if (directory.polled) link.steps.clear();
    bind(link);
    warn_of_error(link);
  }
  for (Directory* child : moved) child->error = 0;  // That was about another directory.
  return moved;
}

void LinkTable::warn_of_error(const Link& link) {
  const int error = link.target.error;
  if (error == 0 || sys::is_absent(error)) {
    told_.erase(link.real);
  } else if (std::exchange(told_[link.real], error) == error) {
    return;
  } else if (link.target.type == FileType::Directory) {
    core_.warn("not following {}: it leads back to {}, in a cycle", link.holder->path(link.name),
               link.target.real);
  } else {
    core_.warn("cannot follow {}: {}", link.holder->path(link.name), sys::describe(error));
  }
}

void LinkTable::bind(Link& link) {
  sys::ensure(link.serial == 0, "a link is unbound before it is bound again");
  link.serial = ++last_serial_;
  by_serial_.emplace_hint(by_serial_.end(), link.serial, &link);
  for (const WatchedName& step : link.steps) core_.watches.ways.add(step, link.serial, link);
  if (link.detour && ++paths_[link.real] > kMostPaths) {
    throw sys::Error(
        "more than {} paths lead to the symlink {}, which is too many for --follow; leave some out "
        "with --exclude-dir or --max-depth",
        kMostPaths, link.real);
  }
}

void LinkTable::unbind(Link& link) {
  if (link.serial == 0) return;
  for (const WatchedName& step : link.steps) core_.watches.ways.erase(step, link.serial);
  link.steps.clear();
  if (link.detour && --paths_[link.real] == 0) paths_.erase(link.real);
  by_serial_.erase(std::exchange(link.serial, 0));
}

void LinkTable::erase(Directory& holder, std::string_view name) {
  const auto found = holder.links.find(name);
  sys::ensure(found != holder.links.end(), "only a known link is erased");
  unbind(found->second);
  told_.erase(found->second.real);
  holder.links.erase(found);
}

bool LinkTable::hides(Directory& holder, std::string_view name) {
  const Link* link = holder.link(name);
  if (link != nullptr && link->mount_gone) core_.mounts.tell_of_loss(holder.path(name));
  return link != nullptr && (link->mount_gone || link->is_unreadable());
}

/// The links of a polled directory are followed by each poll.
void LinkTable::start_sync() {
  struct Check {
    uint64_t serial;
    std::string path;
    std::string real;
    Link::Target target;
  };
  std::vector<Check> checks;
  for (const auto& [serial, link] : by_serial_) {
    if (link->is_watched || link->holder->polled) continue;
    checks.push_back({serial, link->holder->path(link->name), link->real, link->target});
  }
  if (checks.empty() || syncing_.running()) return;
  syncing_.start(core_.kernel, [checks = std::move(checks), kernel = core_.kernel] {
    LinkTracer tracer(*kernel);
    std::vector<uint64_t> changed;
    for (const auto& [serial, path, real, target] : checks) {
      Link::Target now = tracer.trace(path, real).link.target;
      // Only a listing tells a cycle.
      if (now.type == FileType::Directory) now.error = target.error;
      if (now != target) changed.push_back(serial);
    }
    return changed;
  });
}

void LinkTable::finish_sync(const std::function<void(Link&)>& visit) {
  for (const uint64_t serial : syncing_.take().value_or(std::vector<uint64_t>())) {
    if (const auto at = by_serial_.find(serial); at != by_serial_.end()) visit(*at->second);
  }
}

void LinkTable::on_mount(std::string_view point) {
  for (const auto& [serial, link] : by_serial_) {
    const std::string& real = link->target.real;
    if (sys::is_within(real, point) || sys::is_within(point, real))
      core_.rescans.locate(link->holder->root);
  }
}

}  // namespace dirwatch
