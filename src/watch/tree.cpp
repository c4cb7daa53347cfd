#include "watch/tree.h"

namespace dirwatch {

Directory* Directory::child(std::string_view child_name) const {
  const auto found = children.find(child_name);
  return found == children.end() ? nullptr : found->second.get();
}

Directory& Directory::child_or_new(std::string_view child_name) {
  if (Directory* known = child(child_name)) return *known;
  auto made = std::make_unique<Directory>(root, this, child_name);
  Directory& directory = *made;
  children.emplace(directory.name, std::move(made));
  return directory;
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
  return {id, scope, prefix.size(), is_file ? path : directory.path(), arrival};
}

}  // namespace dirwatch
