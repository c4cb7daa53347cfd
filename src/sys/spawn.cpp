#include "sys/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "sys/error.h"
#include "sys/fd.h"
#include "sys/file.h"
#include "sys/path.h"

namespace dirwatch::sys {
namespace {

std::atomic<uint64_t> spawns = 0;
std::shared_mutex spawning;

/// Like argv, the list ends with a null pointer.
std::vector<char*> environment_with(const std::vector<std::string>& variables) {
  std::vector<char*> environment;
  for (const std::string& it : variables) {
    if (it.find('=') != std::string::npos) environment.push_back(const_cast<char*>(it.c_str()));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    const auto replaces = [&](std::string_view it) { return it.substr(0, it.find('=')) == name; };
    if (std::ranges::none_of(variables, replaces)) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  return environment;
}

/// A script may use the numbers up to 9 for itself, as in `exec 9>lock`, so these get higher ones.
void keep_open(const std::vector<int>& kept, posix_spawn_file_actions_t& actions) {
  constexpr int kLowest = 10;
  int spare = kLowest;
  const auto is_taken = [&](int fd) {
    return ::fcntl(fd, F_GETFD) == 0 || std::ranges::count(kept, fd) > 0;
  };
  for (const int fd : kept) {
    while (fd < kLowest && is_taken(spare)) ++spare;
    // Duplicating a descriptor onto itself clears its close-on-exec flag, in the child only.
    ::posix_spawn_file_actions_adddup2(&actions, fd, fd < kLowest ? spare++ : fd);
  }
}

/// For a program that the kernel cannot run. Text with no #! line is for the shell, as execvp(3)
/// has it. A program for another processor is not, nor is a script that names one: the shell would
/// start and fail, which would look like the command's verdict on its file.
bool is_for_the_shell(const std::string& program) {
  std::array<char, 128> buffer;
  const ssize_t size = ::read(open_file(program, O_RDONLY).get(), buffer.data(), buffer.size());
  if (size < 0) return false;
  const std::string_view head(buffer.data(), static_cast<size_t>(size));
  const std::string_view line = head.substr(0, head.find('\n'));
  return line.find('\0') == std::string_view::npos && !line.starts_with("\177ELF") &&
         !(line.starts_with("#!") && line.find('/') != std::string_view::npos);
}

/// Calls `start`, and once more with the shell if the program turns out to be a plain script.
int start_program(const Launch& launch, const std::function<int(const char*, char**)>& start) {
  std::vector<char*> arguments(launch.arguments.size() + 1);
  std::ranges::transform(launch.arguments, arguments.begin(),
                         [](const std::string& it) { return const_cast<char*>(it.c_str()); });
  const int error = start(launch.program.c_str(), arguments.data());
  if (error != ENOEXEC || !is_for_the_shell(launch.program)) return error;
  arguments.front() = const_cast<char*>(launch.program.c_str());
  arguments.insert(arguments.begin(), const_cast<char*>("sh"));
  return start("/bin/sh", arguments.data());
}

/// The child's side of spawn_guarded(). The parent has threads, so nothing here may allocate.
[[noreturn]] void exec_when_told(int channel, const char* program, char* const* arguments,
                                 char* const* environment) {
  if (char go = 0; ::read(channel, &go, 1) == 1) {
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::execve(program, arguments, environment);
    const int error = errno;
    ::send(channel, &error, sizeof error, MSG_NOSIGNAL);
  }
  ::_exit(127);
}

/// Returns 0 or an errno value.
int check_executable(const std::string& path) {
  if (::access(path.c_str(), X_OK) != 0) return errno;
  return stat_path(path, Follow::Yes).type == FileType::Directory ? EISDIR : 0;
}

}  // namespace

int spawn(const Launch& launch, int errors, pid_t& pid, bool has_own_session) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (launch.input >= 0) {
    ::posix_spawn_file_actions_adddup2(&actions, launch.input, STDIN_FILENO);
  } else {
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  if (launch.output >= 0)
    ::posix_spawn_file_actions_adddup2(&actions, launch.output, STDOUT_FILENO);
  if (errors >= 0) ::posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  keep_open(launch.kept, actions);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  // sigfillset() leaves out the C library's own two signals, which the child would then ignore.
  std::memset(&signals, 0xff, sizeof signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  const int separation = has_own_session ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP;
  ::posix_spawnattr_setflags(
      &attributes, static_cast<short>(separation | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

  const std::vector<char*> environment = environment_with(launch.variables);
  const std::shared_lock lock(spawning);
  ++spawns;
  const int error = start_program(launch, [&](const char* program, char** arguments) {
    return ::posix_spawn(&pid, program, &actions, &attributes, arguments, environment.data());
  });
  ++spawns;
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// posix_spawn(3) returns only when the program runs. If this process died just then, nothing would
/// end the program. So here the child waits for word that its sentinel is there.
int spawn_guarded(const Launch& launch, pid_t& pid, pid_t& sentinel) {
  const std::vector<char*> environment = environment_with(launch.variables);
  return start_program(launch, [&](const char* program, char** arguments) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return errno;
    const Fd ours(ends[0]);
    Fd theirs(ends[1]);
    pid = ::fork();
    if (pid < 0) return errno;
    if (pid == 0) {
      ::close(ours.get());
      exec_when_told(theirs.get(), program, arguments, environment.data());
    }
    theirs.close();
    ::setpgid(pid, pid);
    sentinel = start_sentinel(pid);
    ::send(ours.get(), "", 1, MSG_NOSIGNAL);
    int error = 0;
    if (::read(ours.get(), &error, sizeof error) <= 0) return 0;
    ::waitpid(pid, nullptr, 0);
    end_sentinel(std::exchange(sentinel, 0));
    return error;
  });
}

pid_t start_sentinel(pid_t group) {
  const std::shared_lock lock(spawning);
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid != 0) {
    if (pid > 0) ::setpgid(pid, group);
    return std::max(pid, 0);
  }
  ::closefrom(0);
  if (::setpgid(0, group) != 0) ::_exit(0);
  sigset_t signals;
  ::sigfillset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU}) {
    std::signal(number, SIG_DFL);
    ::sigdelset(&signals, number);
  }
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGRTMAX);
  for (siginfo_t info{}; ::getppid() == parent && info.si_signo != SIGRTMAX;) {
    // Whichever signal the parent ends the group with ends this process too.
    if (info.si_pid == parent && info.si_signo != SIGCONT) ::_exit(0);
    ::sigwaitinfo(&signals, &info);
  }
  ::kill(0, SIGKILL);
  ::_exit(0);
}

int end_sentinel(pid_t sentinel) {
  int status = 0;
  if (sentinel != 0 && ::kill(sentinel, SIGKILL) == 0) ::waitpid(sentinel, &status, 0);
  return status;
}

std::optional<std::string> output_of(Launch launch) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  launch.output = writer.get();
  pid_t pid = 0;
  if (spawn(launch, open_file("/dev/null", O_WRONLY).get(), pid, true) != 0) return std::nullopt;
  writer.close();
  std::string text = read_all(reader).text;
  int status = -1;
  ::waitpid(pid, &status, 0);
  return status == 0 ? std::optional(std::move(text)) : std::nullopt;
}

std::string search_path(const std::string& name) {
  const char* variable = std::getenv("PATH");
  const std::string_view list = variable != nullptr ? variable : "/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view directory : split(list, ':')) {
    std::string path = join(directory.empty() ? "." : directory, name);
    if (check_executable(path) == 0) return path;
  }
  return {};
}

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    const int error = check_executable(name);
    if (error != 0) throw Error("cannot run {}: {}", name, describe(error));
    return name;
  }
  if (std::string path = search_path(name); !path.empty()) return path;
  throw Error("command not found: '{}'{}", name,
              name.find(' ') == std::string::npos
                  ? ""
                  : " (there is no shell: give each word by itself, or use sh -c)");
}

std::unique_lock<std::shared_mutex> hold_spawns() {
  return std::unique_lock(spawning);
}

uint64_t spawns_so_far() {
  return spawns;
}

}  // namespace dirwatch::sys
