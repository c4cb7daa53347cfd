#include "watch/disk/git.h"

#include <future>

#include "sys/path.h"
#include "sys/spawn.h"
#include "sys/text.h"

namespace dirwatch {
namespace {

std::optional<std::string> run_git(const std::string& top, const std::string& directory,
                                   std::initializer_list<std::string> words) {
  // Reading the index runs core.fsmonitor and, in a partial clone, may fetch through
  // core.sshCommand. No setting can allow a protocol that the variable does not.
  sys::Launch launch{
      .program = sys::search_path("git"),
      .arguments = {"git", "--no-pager", "-c", "core.fsmonitor=", "-C", directory},
      .variables = {"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_DIR", "GIT_WORK_TREE",
                    "GIT_INDEX_FILE", "GIT_COMMON_DIR",
                    sys::formatted("GIT_CEILING_DIRECTORIES={}", sys::parent_of(top))}};
  launch.arguments.insert(launch.arguments.end(), words);
  // With . in $PATH, the git that is found could be the tree's.
  return launch.program.starts_with('/') ? sys::output_of(std::move(launch)) : std::nullopt;
}

std::string from_top(const std::string& top, std::string_view path) {
  return path.empty() || path.starts_with('/') ? std::string(path) : sys::join(top, path);
}

}  // namespace

GitFacts ask_git(const std::string& top, const std::string& directory) {
  // Starting git is most of the time that a checkout takes to be ready, so these two overlap.
  auto settings = std::async([&] {
    return run_git(top, top, {"config", "-z", "--list", "--show-origin", "--name-only"});
  });
  const std::optional<std::string> index = run_git(top, directory, {"ls-files", "-z"});
  if (!index) return {};
  GitFacts facts;
  for (const std::string_view path : sys::split(*index, '\0')) {
    if (!path.empty()) facts.tracked.emplace_back(path);
  }

  // Each setting is its origin, and then its name and value. Git knows best how to read a value,
  // but is asked only about those that are set.
  const std::string list = settings.get().value_or("");
  const auto value_of = [&](const char* name, const char* type) -> std::optional<std::string> {
    if (list.find('\0' + std::string(name) + '\0') == std::string::npos) return std::nullopt;
    std::optional<std::string> value = run_git(top, top, {"config", "-z", type, "--get", name});
    if (value && !value->empty()) value->pop_back();
    return value;
  };
  facts.ignores_case = value_of("core.ignorecase", "--bool") == "true";
  if (const auto path = value_of("core.excludesfile", "--path"))
    facts.excludes_file = from_top(top, *path);
  constexpr std::string_view kFile = "file:";
  for (const std::string_view word : sys::split(list, '\0')) {
    if (word.starts_with(kFile))
      facts.config_files.insert(from_top(top, word.substr(kFile.size())));
  }
  return facts;
}

}  // namespace dirwatch
