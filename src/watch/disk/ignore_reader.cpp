#include "watch/disk/ignore_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "sys/error.h"
#include "sys/log.h"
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

/// The work of read_ignore_files(). A `tree` is the directory that has led to a file, and is empty
/// for the user's own files.
struct IgnoreReader {
  /// Git passes over a .git that holds no repository. One that has neither a HEAD nor rules may be
  /// about to get them, from git init.
  bool is_work_tree(const std::string& directory) {
    const std::string git = sys::join(directory, kGitDirectoryName);
    const sys::FileInfo info = kernel.stat(git, sys::Follow::Yes);
    if (info.type != FileType::Directory) return info.size > 0;
    const auto is_there = [&](const std::string& path) {
      return !sys::is_absent(kernel.stat(path, sys::Follow::No).error);
    };
    const std::array signs{sys::join(git, "HEAD"), sys::join(git, "info/exclude")};
    if (std::ranges::any_of(signs, is_there)) return true;
    for (const std::string& sign : signs) watch(sign);
    return std::ranges::any_of(signs, is_there);
  }

  void add_own(const std::string& directory) {
    const std::string path = sys::join(directory, kIgnoreFileName);
    std::string text = text_of(path, sys::Follow::No, directory);
    // Editors and git save a file by removing or emptying it first. Taking that moment at its word
    // would report all that the file ignores, so it gets time to come back.
    if (text.empty() && rules.has_own_patterns(listing.below())) {
      std::this_thread::sleep_for(100ms);
      text = text_of(path, sys::Follow::No, directory);
    }
    level.files.push_back({Gitignore(text)});
    level.has_own_patterns = !level.files.back().patterns.empty();
  }

  /// Outside a work tree, a .git with no repository in it may still mark the top. Without that,
  /// nothing says how far up to go, so only the user's global file counts.
  void add_above(const std::string& directory) {
    std::string top;
    for (std::string above = directory; above != "/";) {
      above.resize(sys::parent_of(above).size());
      if (kernel.stat(sys::join(above, kGitDirectoryName), sys::Follow::Yes).error != 0) continue;
      const bool is_top = is_work_tree(above);
      if (is_top || top.empty()) top = above;
      if (is_top) break;
    }
    if (top.empty()) return add_outside(users_git_file("ignore"), sys::Follow::Yes, "");
    for (std::string above = directory; above != top;) {
      way_down.insert(0, sys::join(sys::base_name(above), ""));
      above.resize(sys::parent_of(above).size());
      add_outside(sys::join(above, kIgnoreFileName), sys::Follow::No, above);
    }
    add_excludes(top);
  }

  /// In a submodule or a linked work tree, .git is a file that names the repository's directory.
  /// That of a linked work tree in turn names the one that all work trees share.
  void add_excludes(const std::string& top) {
    const std::string git = sys::join(top, kGitDirectoryName);
    const sys::FileInfo info = kernel.stat(git, sys::Follow::No);
    git_owner = info.error == 0 ? info.owner : kAnyone;
    const std::string repository = follow_pointer(git, "gitdir: ", top).value_or(git);
    const std::string common =
        repository == git
            ? git
            : follow_pointer(sys::join(repository, "commondir"), "", top).value_or(repository);
    add_outside(sys::join(common, "info/exclude"), sys::Follow::Yes, top);

    // Git would read another user's files, and whatever they lead to, with this process's rights.
    GitFacts facts;
    if (strangers_in(top).empty()) {
      for (const std::string& path : {sys::join(repository, "index"), sys::join(common, "config"),
                                      path_in("HOME", ".gitconfig"), users_git_file("config")}) {
        watch(path);
      }
      facts = ask_git(top, sys::join(top, way_down));
    } else {
      sys::trace("git is not asked which files it tracks, since another user can write in {}", top);
    }
    for (const std::string& path : facts.config_files) watch(path);
    add_outside(facts.excludes_file.value_or(users_git_file("ignore")), sys::Follow::Yes, "");
    level.tracked = std::move(facts.tracked);
    level.ignores_case = facts.ignores_case;
  }

  void add_outside(const std::string& path, sys::Follow follow, const std::string& tree) {
    watch(path);
    level.files.push_back({Gitignore(text_of(path, follow, tree)), way_down});
  }

  void watch(const std::string& path) {
    if (!with_watches || path.empty()) return;
    for (const WatchedName& anchor : locate_and_watch(kernel, path).watches) {
      if (anchor.wd > 0) listing.ignore_watches.push_back(anchor);
    }
  }

  /// The path that a file holds after `label`.
  std::optional<std::string> follow_pointer(const std::string& file, std::string_view label,
                                            const std::string& top) {
    const std::string text = text_of(file, sys::Follow::Yes, top);
    if (text.empty() || !text.starts_with(label)) return std::nullopt;
    const std::string_view path = sys::trimmed(std::string_view(text).substr(label.size()));
    return path.starts_with('/') ? std::string(path) : sys::join(sys::parent_of(file), path);
  }

  /// The other users who choose what the tree's files lead to.
  std::vector<uint32_t> strangers_in(const std::string& tree) {
    if (tree.empty()) return {};
    const sys::FileInfo info = kernel.stat(tree, sys::Follow::No);
    // A user's own group often may write, by the umask. Root gives that right only to let others
    // in.
    const uint32_t lets_others_in = info.owner == 0 ? S_IWGRP | S_IWOTH : S_IWOTH;
    std::vector<uint32_t> users{info.owner, git_owner};
    if (info.error != 0 || (info.permissions & lets_others_in) != 0) users.push_back(kAnyone);
    // Root and this process's user can do nothing through it that they could not do themselves.
    std::erase_if(users, [](uint32_t user) { return user == 0 || user == ::geteuid(); });
    return users;
  }

  /// A file's text shows in messages, and in which files are skipped. So a file that a tree leads
  /// to is read only if the tree's owner could read it too.
  std::string text_of(const std::string& path, sys::Follow follow, const std::string& tree) {
    sys::FileText file{kernel.stat(path, follow).error};
    if (file.error == 0) {
      const std::vector<uint32_t> owners = strangers_in(tree);
      file = owners.empty()
                 ? sys::read_small_file(path, follow, kLargestIgnoreFile)
                 : sys::read_if_readable_by(owners, path, follow, tree, kLargestIgnoreFile);
    }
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
    if (rules.is_news(path))
      sys::log("cannot read {}: {}; going on without its patterns", path, problem);
    return {};
  }

  Kernel& kernel;
  Listing& listing;
  const bool with_watches;
  IgnoreTree& rules = *listing.target->scope->ignore_tree();
  IgnoreTree::Level level{};
  std::string way_down{};  ///< To the listing's directory, from where the reading has come to.
  uint32_t git_owner = 0;  ///< Of .git, once the reading has come to that.
};

}  // namespace

void read_ignore_files(Kernel& kernel, Listing& listing, const std::string& real,
                       bool with_watches) {
  IgnoreReader reader{kernel, listing, with_watches};
  reader.add_own(real);
  reader.level.is_top = reader.is_work_tree(real);
  if (reader.level.is_top) {
    reader.add_excludes(real);
  } else if (listing.below() == "/") {
    reader.add_above(real);
  }
  reader.rules.store(listing.below(), std::move(reader.level));
}

}  // namespace dirwatch
