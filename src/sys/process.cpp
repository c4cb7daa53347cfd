#include "sys/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <shared_mutex>
#include <thread>

#include "sys/error.h"
#include "sys/file.h"
#include "sys/path.h"

namespace dirwatch::sys {
namespace {

std::shared_mutex& spawning() {
  static std::shared_mutex mutex;
  return mutex;
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

std::vector<char*> environment_with(const std::vector<std::string>& variables) {
  std::vector<char*> environment = pointers_to(variables);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    const auto replaces = [&](std::string_view it) { return it.substr(0, it.find('=')) == name; };
    if (std::ranges::none_of(variables, replaces)) environment.push_back(*entry);
  }
  return environment;
}

/// Returns 0 or an errno value.
int spawn(const Launch& launch, pid_t& pid) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (launch.input >= 0) {
    ::posix_spawn_file_actions_adddup2(&actions, launch.input, STDIN_FILENO);
  } else {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  if (launch.output >= 0)
    ::posix_spawn_file_actions_adddup2(&actions, launch.output, STDOUT_FILENO);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  // sigfillset() leaves out the C library's own two signals, which the child would then ignore.
  std::memset(&signals, 0xff, sizeof signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> arguments = pointers_to(launch.arguments);
  std::vector<char*> environment = environment_with(launch.variables);
  arguments.push_back(nullptr);
  environment.push_back(nullptr);
  const std::shared_lock lock(spawning());
  const int error = ::posix_spawn(&pid, launch.program.c_str(), &actions, &attributes,
                                  arguments.data(), environment.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Returns 0 or an errno value.
int check_executable(const std::string& path) {
  if (::access(path.c_str(), X_OK) != 0) return errno;
  return stat_path(path, Follow::Yes).type == FileType::Directory ? EISDIR : 0;
}

}  // namespace

std::optional<std::string> Child::run(const Launch& launch) {
  if (was_signalled()) return "it was never started";
  pid_t pid = 0;
  if (const int error = spawn(launch, pid)) return "it cannot be started: " + describe(error);
  {
    const std::lock_guard lock(mutex_);
    group_ = pid;
    if (signal_ != 0) ::kill(-group_, signal_);
  }
  int status = 0;
  const bool reaped = ::waitpid(pid, &status, 0) == pid;
  await_group();
  if (!reaped) return "its exit status is lost";
  if (WIFSIGNALED(status)) {
    return formatted("killed by signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  }
  if (WEXITSTATUS(status) != 0) return formatted("exit status {}", WEXITSTATUS(status));
  return std::nullopt;
}

/// Grandchildren cannot be waited for, so this looks for them.
void Child::await_group() {
  std::unique_lock lock(mutex_);
  while (signal_ != 0 && signal_ != SIGKILL && ::kill(-group_, 0) == 0) {
    lock.unlock();
    std::this_thread::sleep_for(5ms);
    lock.lock();
  }
  over_ = true;
}

void Child::signal(int number) {
  const std::lock_guard lock(mutex_);
  if (over_) return;
  signal_ = number;
  if (group_ != 0) ::kill(-group_, number);
}

bool Child::was_signalled() {
  const std::lock_guard lock(mutex_);
  return signal_ != 0;
}

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (const int error = check_executable(name)) {
      throw Error("cannot run {}: {}", name, describe(error));
    }
    return name;
  }
  const char* variable = std::getenv("PATH");
  const std::string_view list = variable != nullptr ? variable : "/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view directory : split(list, ':')) {
    std::string path = join(directory.empty() ? "." : directory, name);
    if (check_executable(path) == 0) return path;
  }
  throw Error("command not found: '{}'{}", name,
              name.find(' ') == std::string::npos
                  ? ""
                  : " (there is no shell: give each word by itself, or use sh -c)");
}

void close_for_good(Fd& fd) {
  // Only a start that is under way can still hold a copy, and nothing need be locked out.
  fd.close();
  const std::unique_lock lock(spawning());
}

}  // namespace dirwatch::sys
