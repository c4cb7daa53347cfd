#include "watch/scan/ignore_reader.h"

#include <cstdlib>
#include <thread>

#include "sys/error.h"
#include "sys/log.h"
#include "sys/path.h"
#include "watch/roots/location.h"

namespace dirwatch {
namespace {

constexpr size_t kLargestIgnoreFile = size_t{16} << 20U;

}  // namespace

std::vector<IgnoreWatch> IgnoreReader::read(const std::string& below) && {
  const std::string directory(sys::parent_of(sys::join(scope_.real_path(), below.substr(1))));
  add_own(directory, below);
  if (is_work_tree(directory)) {
    level_.is_top = true;
    add_excludes(directory, "");
  } else if (below == "/") {
    add_above(directory);
  }
  scope_.ignore_tree()->store(below, std::move(level_));
  return std::move(watches_);
}

bool IgnoreReader::is_work_tree(const std::string& directory) {
  return kernel_.stat(sys::join(directory, kGitDirectoryName), sys::Follow::Yes).error == 0;
}

void IgnoreReader::add_own(const std::string& directory, const std::string& below) {
  const std::string path = sys::join(directory, kIgnoreFileName);
  std::string text = text_of(path, sys::Follow::No);
  // Editors and git save a file by removing or emptying it first. Taking that moment at its word
  // would report all that the file ignores, so it gets time to come back.
  if (text.empty() && scope_.ignore_tree()->has_own_patterns(below)) {
    std::this_thread::sleep_for(100ms);
    text = text_of(path, sys::Follow::No);
  }
  level_.files.push_back({Gitignore(text)});
  level_.has_own_patterns = !level_.files.back().patterns.empty();
}

/// Outside a work tree, nothing says how far up to go, so only the user's global file counts.
void IgnoreReader::add_above(const std::string& directory) {
  const std::string prefix = sys::join(directory, "");
  const auto way_down_from = [&](const std::string& above) {
    return prefix.substr(sys::join(above, "").size());
  };
  std::vector<std::string> ancestors;
  for (std::string above = directory; above != "/";) {
    above.resize(sys::parent_of(above).size());
    ancestors.push_back(above);
    if (!is_work_tree(above)) continue;
    for (const std::string& ancestor : ancestors) {
      add_outside(sys::join(ancestor, kIgnoreFileName), sys::Follow::No, way_down_from(ancestor));
    }
    add_excludes(above, way_down_from(above));
    return;
  }
  add_global("");
}

/// In a submodule or a linked work tree, .git is a file that names the repository's directory. That
/// of a linked work tree in turn names the one that all work trees share.
void IgnoreReader::add_excludes(const std::string& top, const std::string& way_down) {
  std::string repository = sys::join(top, kGitDirectoryName);
  if (const std::string named = follow_pointer(repository, "gitdir: "); !named.empty()) {
    const std::string common = follow_pointer(sys::join(named, "commondir"), "");
    repository = common.empty() ? named : common;
  }
  add_outside(sys::join(repository, "info/exclude"), sys::Follow::Yes, way_down);
  add_global(way_down);
}

void IgnoreReader::add_global(const std::string& way_down) {
  const char* config = std::getenv("XDG_CONFIG_HOME");
  const char* home = std::getenv("HOME");
  if (config != nullptr && config[0] == '/') {
    add_outside(sys::join(config, "git/ignore"), sys::Follow::Yes, way_down);
  } else if (home != nullptr && home[0] == '/') {
    add_outside(sys::join(home, ".config/git/ignore"), sys::Follow::Yes, way_down);
  }
}

void IgnoreReader::add_outside(const std::string& path, sys::Follow follow,
                               const std::string& way_down) {
  if (with_watches_) {
    const auto found = locate_and_watch(kernel_, path);
    for (size_t i = 0; i < found.watches.size(); ++i) {
      if (found.watches[i] <= 0) continue;
      watches_.push_back({found.watches[i], found.location.anchors[i].name});
    }
  }
  level_.files.push_back({Gitignore(text_of(path, follow)), way_down});
}

/// The path that a file holds after `label`; empty if it holds none.
std::string IgnoreReader::follow_pointer(const std::string& file, std::string_view label) {
  const std::string text = text_of(file, sys::Follow::Yes);
  if (text.empty() || !text.starts_with(label)) return {};
  const std::string_view path = sys::trimmed(std::string_view(text).substr(label.size()));
  return path.starts_with('/') ? std::string(path) : sys::join(sys::parent_of(file), path);
}

std::string IgnoreReader::text_of(const std::string& path, sys::Follow follow) {
  sys::FileText file = kernel_.read_file(path, follow, kLargestIgnoreFile);
  if (file.error != 0 && !sys::is_absent(file.error) && scope_.ignore_tree()->is_news(path)) {
    sys::log("cannot read {}: {}; going on without its patterns", path,
             file.error == EFBIG ? "it is larger than 16 MiB" : sys::describe(file.error));
  }
  return std::move(file.text);
}

}  // namespace dirwatch
