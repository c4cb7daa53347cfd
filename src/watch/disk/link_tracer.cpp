#include "watch/disk/link_tracer.h"

#include "sys/path.h"
#include "sys/path_walk.h"
#include "watch/disk/location.h"

namespace dirwatch {

std::string Detour::real_path_of(std::string_view path) const {
  return path.size() <= prefix_size ? to : sys::join(to, path.substr(prefix_size));
}

bool Detour::has_passed(std::string_view real, std::string_view top) const {
  return (sys::is_within(from, real) && sys::is_within(real, outer ? outer->to : top)) ||
         (outer && outer->has_passed(real, top));
}

/// A watch is worth something only to a look that comes after it, so nothing is carried over to a
/// directory whose links are to be watched.
void LinkTracer::begin(const CrawlPlan* watching) {
  constexpr size_t kMostNodes = 4096;
  watching_ = watching;
  if (watching != nullptr || nodes_.size() > kMostNodes) nodes_.clear();
}

LinkTracer::Trace LinkTracer::trace(const std::string& path, const std::string& real,
                                    sys::Cache cache) {
  Trace found{.link = {.is_watched = true, .real = real}, .info = {}};
  Link& link = found.link;
  sys::PathWalk walk(real, "");
  walk.follow(kernel_.read_link(real));

  std::optional<Node> last;  // Unless the way ends at a directory.
  while (walk.names_left() > 0 && !last) {
    const std::string here = walk.path();
    std::string name = walk.step();
    if (name == "..") continue;
    const std::string& next = walk.path();
    const WatchedName step{watch(here, kAnchorMask), std::move(name)};
    std::erase(link.steps, step);
    if (step.wd > 0) link.steps.push_back(step);
    link.is_watched = link.is_watched && step.wd > 0;

    Node node = look(next);
    if (node.info.type == FileType::Symlink && walk.may_follow()) {
      walk.follow(node.text);
      continue;
    }
    if (walk.names_left() == 0 && (node.info.type == FileType::File || node.info.error == ENOENT)) {
      // A file that is a mount point of its own sends no events to the directory around it.
      const bool is_mount = node.mount_point == next;
      found.file_system = is_mount ? kernel_.file_system(next) : file_system_of(here);
      found.watch = is_mount && step.wd > 0 ? -EXDEV : watch(here, kContentMask);
      link.ends_at_file = found.watch > 0 && found.watch == step.wd;
    }
    if (node.info.type != FileType::Directory) last = std::move(node);
  }
  if (!last) last = directory(walk.path());

  const sys::FileInfo& info = found.info = kernel_.stat(path, sys::Follow::Yes, cache);
  link.target = {info.error, info.type, walk.whole_path(), last->mount_point, info.device};
  if (info.type == FileType::Directory) link.target.identity = info.inode;
  // The links in /proc do not lead where their text says, and no event tells of a chmod on the way.
  if (link.is_unreadable() || (info.error == 0 && info.inode != last->info.inode)) {
    link.is_watched = false;
  }
  return found;
}

LinkTracer::Node LinkTracer::look(const std::string& real) {
  // A directory may be known from before the one around it was watched.
  const auto known = nodes_.find(real);
  if (known != nodes_.end() &&
      (watching_ == nullptr || known->second.info.type == FileType::Symlink))
    return known->second;
  Node node{kernel_.stat(real, sys::Follow::No), real};
  if (real != "/") {
    const Node& parent = directory(std::string(sys::parent_of(real)));
    if (!node.info.starts_mount(parent.info.device)) node.mount_point = parent.mount_point;
  }
  if (node.info.type == FileType::Symlink) node.text = kernel_.read_link(real);
  if (node.info.type == FileType::Symlink || node.info.type == FileType::Directory) {
    nodes_.emplace(real, node);
  }
  return node;
}

LinkTracer::Node& LinkTracer::directory(const std::string& real) {
  const auto known = nodes_.find(real);
  return known != nodes_.end() ? known->second : nodes_.emplace(real, look(real)).first->second;
}

const FileSystem& LinkTracer::file_system_of(const std::string& real) {
  Node& node = directory(real);
  if (!node.file_system)
    kernel_.refresh_names(real, node.file_system.emplace(kernel_.file_system(real)));
  return node.file_system.value();
}

int LinkTracer::watch(const std::string& real, uint32_t mask) {
  const FileSystem& file_system = file_system_of(real);
  if (watching_ == nullptr || !watching_->watches(file_system)) return 0;
  Node& node = directory(real);
  if ((node.mask & mask) != mask) {
    node.mask = mask;
    node.wd = kernel_.add_watch(real, mask | IN_DONT_FOLLOW);
  }
  return node.wd;
}

}  // namespace dirwatch
