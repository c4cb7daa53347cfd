#include "watch/tree/tree.h"

namespace dirwatch {
namespace {

/// Whether `is_so` holds for a root that is listed under `path` or a directory above it.
template <typename Predicate>
bool any_above(const std::multimap<std::string_view, Root*>& roots, std::string_view path,
               Predicate is_so) {
  for (;; path = sys::parent_of(path)) {
    for (auto [at, end] = roots.equal_range(path); at != end; ++at) {
      if (is_so(*at->second)) return true;
    }
    if (path.size() <= 1) return false;
  }
}

/// Whether `root` reports the file at `real`, which is at or below where it leads.
bool covers(Root& root, const std::string& real, FileType type, const WatchOptions& options) {
  const bool is_file = real == root.location.real;
  if (is_file && type != FileType::File) return false;
  const std::string below = is_file ? root.path.substr(root.path.rfind('/'))
                                    : real.substr(sys::join(root.location.real, "").size() - 1);
  const auto selects = [&](const Scope& scope) {
    return scope.covers(below, type == FileType::Directory);
  };
  if (root.found() && root.is_file == is_file) {
    return selects(*root.scope) && (is_file || !root.reach(below).first->is_unreadable());
  }
  // The PATH has only just come to lead here, and its own scan is about to find the file.
  const bool is_awaited = root.found() || (root.presence == Root::Presence::Missing &&
                                           sys::is_absent(root.location.error));
  return is_awaited && options.sync_interval > 0s && options.events.has(EventKind::Existing) &&
         selects(Scope(options.filter, options.own_files, root.location.real, is_file));
}

}  // namespace

Obstacle HeldFile::obstacle() const {
  return {directory->path(name), std::string(hold.verdict.reason)};
}

Directory* Directory::child(std::string_view child_name) const {
  const auto found = children.find(child_name);
  return found == children.end() ? nullptr : found->second.get();
}

const Hold* Directory::hold(std::string_view file_name) const {
  const auto found = holds.find(file_name);
  return found == holds.end() ? nullptr : &found->second.hold;
}

std::optional<Obstacle> Directory::obstacle(Instant of_age_by) const {
  for (const auto& [file_name, file] : holds) {
    if (file.hold.of_age_at <= of_age_by) return file.obstacle();
  }
  return left ? std::optional(*left) : std::nullopt;
}

std::shared_ptr<const Detour> Directory::detour() const {
  for (const Directory* at = this; at->parent != nullptr; at = at->parent) {
    if (const Link* it = at->parent->link(at->name); it != nullptr && it->detour) return it->detour;
  }
  return nullptr;
}

std::string Directory::real_path() const {
  const std::shared_ptr<const Detour> last = detour();
  return last ? last->real_path_of(shown_path()) : root.real_path_of(shown_path());
}

Directory& Directory::child_or_new(std::string_view child_name) {
  if (Directory* known = child(child_name)) return *known;
  auto made = std::make_unique<Directory>(root, this, child_name);
  Directory& directory = *made;
  children.emplace(directory.name, std::move(made));
  return directory;
}

Directory& Directory::descend(std::string_view below) {
  Directory* directory = this;
  for (const std::string_view step : sys::split_path(below))
    directory = &directory->child_or_new(step);
  return *directory;
}

std::string Directory::path(std::string_view leaf) const {
  size_t end = root.prefix.size();
  for (const Directory* at = this; at->parent != nullptr; at = at->parent) {
    end += at->name.size() + 1;
  }
  std::string text(end + leaf.size(), '/');
  root.prefix.copy(text.data(), root.prefix.size());
  leaf.copy(text.data() + end, leaf.size());
  for (const Directory* at = this; at->parent != nullptr; at = at->parent) {
    end -= at->name.size() + 1;
    at->name.copy(text.data() + end, at->name.size());
  }
  return text;
}

std::string Directory::shown_path() const {
  return parent == nullptr ? root.path : parent->path(name);
}

std::vector<Directory*> Directory::subtree() {
  std::vector<Directory*> all{this};
  for (size_t next = 0; next < all.size(); ++next) {
    for (const auto& [child_name, directory] : all[next]->children) all.push_back(directory.get());
  }
  return all;
}

std::string Root::real_path_of(std::string_view full) const {
  if (is_file || full.size() <= prefix.size()) return location.real;
  return sys::join(location.real, full.substr(prefix.size()));
}

std::pair<Directory*, bool> Root::reach(std::string_view below_path) {
  Directory* directory = &top;
  for (size_t begin = 1, end = 0; (end = below_path.find('/', begin)) != std::string_view::npos;
       begin = end + 1) {
    Directory* next = directory->child(below_path.substr(begin, end - begin));
    if (next == nullptr) return {directory, false};
    directory = next;
  }
  return {directory, true};
}

CrawlTarget Root::target(const Directory& directory, EventKind arrival) const {
  return {.root = id,
          .scope = scope,
          .below_at = prefix.size(),
          .path = is_file ? path : directory.path(),
          .arrival = arrival,
          .is_all_news = mode == ScanMode::Report && arrival == EventKind::Existing &&
                         (presence == Presence::Located || directory.device == 0) &&
                         directory.files.empty() && directory.children.empty(),
          .file_system = directory.file_system,
          .detour = directory.detour(),
          .has_links = !directory.links.empty()};
}

std::string_view Root::condition() const {
  if (presence == Presence::Unlocated) return "scanning";
  const int error = location.error != 0 ? location.error : top.error;
  if (presence == Presence::Abandoned || sys::is_absent(error) || top.mount_gone) return "missing";
  if (error != 0) return "unreadable";
  if (presence == Presence::Located || top.device == 0) return "scanning";
  return top.polled ? "polled" : "watched";
}

void Tree::recount(Root& root) {
  if (root.is_available) --available_;
  root.is_available =
      root.presence == Root::Presence::InView && root.top.error == 0 && root.top.device != 0;
  if (root.is_available) ++available_;
}

Root& Tree::add(const std::string& path, ScanMode mode) {
  const uint64_t id = next_id_++;
  Root& root = roots_.try_emplace(id, id, path, mode, options_.follows_links).first->second;
  by_path_.emplace(root.path, &root);
  return root;
}

void Tree::remove(Root& root) {
  erase_pair(by_path_, root.path, &root);
  erase_pair(by_real_path_, root.location.real, &root);
  roots_.erase(uint64_t{root.id});
}

void Tree::relocate(Root& root, Location location) {
  erase_pair(by_real_path_, root.location.real, &root);
  root.location = std::move(location);
  const std::string& real = root.location.real;
  any_above(by_real_path_, real, [&](Root& above) {
    above.may_overlap = root.may_overlap = true;
    return false;
  });
  const std::string prefix = sys::join(real, "");
  for (auto at = by_real_path_.lower_bound(prefix);
       at != by_real_path_.end() && at->first.starts_with(prefix); ++at) {
    at->second->may_overlap = root.may_overlap = true;
  }
  by_real_path_.emplace(real, &root);
}

Root& Tree::at(const std::string& path) {
  const auto found = by_path_.find(path);
  sys::ensure(found != by_path_.end(), "the watcher knows each PATH");
  return *found->second;
}

std::vector<Directory*> Tree::directories_of(std::string_view path) {
  std::vector<Directory*> directories;
  any_above(by_path_, path, [&](Root& root) {
    if (!root.scope || !path.starts_with(root.prefix)) return false;
    if (const auto [directory, exact] = root.reach(root.below(path)); exact) {
      directories.push_back(directory);
    }
    return false;
  });
  return directories;
}

std::vector<std::string> Tree::failed_in(std::string_view prefix) const {
  std::vector<std::string> names;
  for (auto at = failed.lower_bound(prefix); at != failed.end() && at->first.starts_with(prefix);
       ++at) {
    if (sys::directory_prefix(at->first) == prefix) names.emplace_back(at->second.name());
  }
  return names;
}

bool Tree::is_covered_earlier(const Root& root, std::string_view path, FileType type) const {
  // With --follow, a PATH that goes through a link in another has its files under the same paths.
  const auto has_path = [&](Root& other) {
    return other.id < root.id && other.found() &&
           (path.size() > other.path.size()) != other.is_file &&
           other.scope->covers(other.below(path), type == FileType::Directory);
  };
  if (root.follows_links && root.id > 0 && any_above(by_path_, path, has_path)) return true;
  if (!root.may_overlap) return false;
  const std::string real = root.real_path_of(path);
  return any_above(by_real_path_, real, [&](Root& other) {
    if (options_.stays_on_mount && other.location.mount_point != root.location.mount_point)
      return false;
    return other.id < root.id && covers(other, real, type, options_);
  });
}

}  // namespace dirwatch
