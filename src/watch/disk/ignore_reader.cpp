#include "watch/disk/ignore_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <thread>

#include "sys/ensure.h"
#include "sys/error.h"
#include "sys/log.h"
#include "sys/path.h"
#include "sys/readable.h"
#include "watch/disk/git.h"
#include "watch/disk/location.h"

namespace dirwatch {
namespace {

constexpr size_t kLargestIgnoreFile = size_t{16} << 20U;
/// Each line, and each name in it, takes far more memory than its text.
constexpr ptrdiff_t kMostLinesAndSlashes = 250'000;
/// A user who owns nothing.
constexpr uint32_t kAnyone = UINT32_MAX;

/// A path below the directory that the variable names; empty if it names none.
std::string path_in(const char* variable, std::string_view rest) {
  const char* directory = std::getenv(variable);
  return directory != nullptr && directory[0] == '/' ? sys::join(directory, rest) : "";
}

std::string users_git_file(const std::string& name) {
  const std::string path = path_in("XDG_CONFIG_HOME", "git/" + name);
  return path.empty() ? path_in("HOME", ".config/git/" + name) : path;
}

}  // namespace

IgnoreReader::Watches IgnoreReader::read(const std::string& below,
                                         const std::string& directory) && {
  sys::ensure(scope_.ignore_tree() != nullptr, "ignore files are read only with --gitignore");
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

/// Git passes over a .git that holds no repository. One that has neither a HEAD nor rules may be
/// about to get them, from git init.
bool IgnoreReader::is_work_tree(const std::string& directory) {
  const std::string git = sys::join(directory, kGitDirectoryName);
  const sys::FileInfo info = kernel_.stat(git, sys::Follow::Yes);
  if (info.type != sys::FileType::Directory) return info.size > 0;
  const auto is_there = [&](const std::string& path) {
    return !sys::is_absent(kernel_.stat(path, sys::Follow::No).error);
  };
  const std::array signs{sys::join(git, "HEAD"), sys::join(git, "info/exclude")};
  if (std::ranges::any_of(signs, is_there)) return true;
  for (const std::string& sign : signs) watch(sign);
  return std::ranges::any_of(signs, is_there);
}

void IgnoreReader::add_own(const std::string& directory, const std::string& below) {
  const std::string path = sys::join(directory, kIgnoreFileName);
  std::string text = text_of(path, sys::Follow::No, directory);
  // Editors and git save a file by removing or emptying it first. Taking that moment at its word
  // would report all that the file ignores, so it gets time to come back.
  if (text.empty() && scope_.ignore_tree()->has_own_patterns(below)) {
    std::this_thread::sleep_for(100ms);
    text = text_of(path, sys::Follow::No, directory);
  }
  level_.files.push_back({Gitignore(text)});
  level_.has_own_patterns = !level_.files.back().patterns.empty();
}

/// Outside a work tree, a .git with no repository in it may still mark the top. Without that,
/// nothing says how far up to go, so only the user's global file counts.
void IgnoreReader::add_above(const std::string& directory) {
  const std::string prefix = sys::join(directory, "");
  const auto way_down_from = [&](const std::string& above) {
    return prefix.substr(sys::join(above, "").size());
  };
  std::vector<std::string> ancestors;
  size_t up_to_top = 0;
  for (std::string above = directory; above != "/";) {
    above.resize(sys::parent_of(above).size());
    ancestors.push_back(above);
    if (kernel_.stat(sys::join(above, kGitDirectoryName), sys::Follow::Yes).error != 0) continue;
    const bool is_top = is_work_tree(above);
    if (is_top || up_to_top == 0) up_to_top = ancestors.size();
    if (is_top) break;
  }
  if (up_to_top == 0) return add_outside(users_git_file("ignore"), sys::Follow::Yes, "", "");
  ancestors.resize(up_to_top);
  for (const std::string& ancestor : ancestors) {
    add_outside(sys::join(ancestor, kIgnoreFileName), sys::Follow::No, ancestor,
                way_down_from(ancestor));
  }
  add_excludes(ancestors.back(), way_down_from(ancestors.back()));
}

/// In a submodule or a linked work tree, .git is a file that names the repository's directory. That
/// of a linked work tree in turn names the one that all work trees share.
void IgnoreReader::add_excludes(const std::string& top, const std::string& way_down) {
  std::string repository = sys::join(top, kGitDirectoryName);
  const sys::FileInfo info = kernel_.stat(repository, sys::Follow::No);
  git_owner_ = info.error == 0 ? info.owner : kAnyone;
  std::string common;
  if (std::string named = follow_pointer(repository, "gitdir: ", top); !named.empty()) {
    repository = std::move(named);
    common = follow_pointer(sys::join(repository, "commondir"), "", top);
  }
  if (common.empty()) common = repository;
  add_outside(sys::join(common, "info/exclude"), sys::Follow::Yes, top, way_down);

  // Git would read another user's files, and whatever they lead to, with this process's rights.
  std::optional<GitFacts> facts;
  if (strangers_in(top).empty()) {
    for (const std::string& path : {sys::join(repository, "index"), sys::join(common, "config"),
                                    path_in("HOME", ".gitconfig"), users_git_file("config")}) {
      watch(path);
    }
    facts = ask_git(top, sys::join(top, way_down));
  } else {
    sys::trace("git is not asked which files it tracks, since another user can write in {}", top);
  }
  if (!facts) facts.emplace();
  for (const std::string& path : facts->config_files) watch(path);
  add_outside(facts->excludes_file.value_or(users_git_file("ignore")), sys::Follow::Yes, "",
              way_down);
  level_.tracked = std::move(facts->tracked);
  level_.ignores_case = facts->ignores_case;
}

void IgnoreReader::add_outside(const std::string& path, sys::Follow follow, const std::string& tree,
                               const std::string& way_down) {
  if (path.empty()) return;
  watch(path);
  level_.files.push_back({Gitignore(text_of(path, follow, tree)), way_down});
}

void IgnoreReader::watch(const std::string& path) {
  if (!with_watches_ || path.empty()) return;
  const auto found = locate_and_watch(kernel_, path);
  for (size_t i = 0; i < found.watches.size(); ++i) {
    if (found.watches[i] <= 0) continue;
    watches_.names.push_back({found.watches[i], found.location.anchors[i].name});
  }
  std::ranges::copy(found.spare_watches, std::back_inserter(watches_.spare));
}

/// The path that a file holds after `label`; empty if it holds none.
std::string IgnoreReader::follow_pointer(const std::string& file, std::string_view label,
                                         const std::string& top) {
  const std::string text = text_of(file, sys::Follow::Yes, top);
  if (text.empty() || !text.starts_with(label)) return {};
  const std::string_view path = sys::trimmed(std::string_view(text).substr(label.size()));
  return path.starts_with('/') ? std::string(path) : sys::join(sys::parent_of(file), path);
}

/// The other users who choose what the tree's files lead to.
std::vector<uint32_t> IgnoreReader::strangers_in(const std::string& tree) {
  const sys::FileInfo info = kernel_.stat(tree, sys::Follow::No);
  // A user's own group often may write, by the umask. Root gives that right only to let others in.
  const uint32_t lets_others_in = info.owner == 0 ? S_IWGRP | S_IWOTH : S_IWOTH;
  const bool is_open = info.error != 0 || (info.permissions & lets_others_in) != 0;
  std::vector<uint32_t> users{info.owner, git_owner_};
  if (is_open) users.push_back(kAnyone);
  std::erase_if(users, sys::is_self_or_root);
  return users;
}

/// A file's text shows in messages, and in which files are skipped. So a file that a tree leads to
/// is read only if the tree's owner could read it too.
sys::FileText IgnoreReader::read_for(const std::string& tree, const std::string& path,
                                     sys::Follow follow) {
  if (const int error = kernel_.stat(path, follow).error) return {error};
  const std::vector<uint32_t> owners = tree.empty() ? std::vector<uint32_t>() : strangers_in(tree);
  if (owners.empty()) return kernel_.read_file(path, follow, kLargestIgnoreFile);
  return sys::read_if_readable_by(owners, path, follow, tree, kLargestIgnoreFile);
}

std::string IgnoreReader::text_of(const std::string& path, sys::Follow follow,
                                  const std::string& tree) {
  sys::FileText file = read_for(tree, path, follow);
  std::string problem;
  if (file.error == EFBIG) {
    problem = "it is larger than 16 MiB";
  } else if (file.error == EPERM) {
    problem = sys::formatted("not everyone who can write in {} may read it", tree);
  } else if (file.error != 0 && !sys::is_absent(file.error)) {
    problem = sys::describe(file.error);
  } else if (std::ranges::count(file.text, '\n') + std::ranges::count(file.text, '/') >
             kMostLinesAndSlashes) {
    problem = sys::formatted("it has more than {} lines and slashes", kMostLinesAndSlashes);
  } else {
    return std::move(file.text);
  }
  if (scope_.ignore_tree()->is_news(path)) {
    sys::log("cannot read {}: {}; going on without its patterns", path, problem);
  }
  return {};
}

}  // namespace dirwatch
