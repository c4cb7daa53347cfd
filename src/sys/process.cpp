#include "sys/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "sys/error.h"
#include "sys/file.h"
#include "sys/path.h"
#include "sys/signals.h"
#include "sys/terminal.h"

namespace dirwatch::sys {
namespace {

std::atomic<uint64_t> spawns = 0;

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
  // Duplicating a descriptor onto itself clears its close-on-exec flag, in the child only.
  for (const int fd : launch.kept) ::posix_spawn_file_actions_adddup2(&actions, fd, fd);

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
  const auto start = [&](const char* program) {
    return ::posix_spawn(&pid, program, &actions, &attributes, arguments.data(),
                         environment.data());
  };
  ++spawns;
  int error = start(launch.program.c_str());
  if (error == ENOEXEC) {
    // A script with no #! line is for the shell, as execvp(3) has it.
    arguments.front() = const_cast<char*>(launch.program.c_str());
    arguments.insert(arguments.begin(), const_cast<char*>("sh"));
    error = start("/bin/sh");
  }
  ++spawns;
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Returns 0 or an errno value.
int check_executable(const std::string& path) {
  if (::access(path.c_str(), X_OK) != 0) return errno;
  return stat_path(path, Follow::Yes).type == FileType::Directory ? EISDIR : 0;
}

/// A process that joins a child's group and does nothing. The terminal's signals go only to that
/// group, and the child may catch them, so this is how Ctrl-C and Ctrl-Z are learnt of. If its
/// parent dies, it kills the group.
pid_t start_sentinel(pid_t group) {
  const std::shared_lock lock(spawning());
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid != 0) {
    if (pid > 0) ::setpgid(pid, group);
    return std::max(pid, 0);
  }
  ::closefrom(0);
  if (::setpgid(0, group) != 0) ::_exit(0);
  for (const int number : {SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU})
    std::signal(number, SIG_DFL);
  sigset_t signals;
  ::sigfillset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU})
    ::sigdelset(&signals, number);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGRTMAX);
  ::prctl(PR_SET_PDEATHSIG, SIGRTMAX);
  while (::getppid() == parent && ::sigwaitinfo(&signals, nullptr) < 0) continue;
  ::kill(0, SIGKILL);
  ::_exit(0);
}

Exit exit_of(int status) {
  if (WIFSIGNALED(status)) {
    const int number = WTERMSIG(status);
    return {.problem = formatted("killed by signal {} ({})", number, ::strsignal(number))};
  }
  const int code = WEXITSTATUS(status);
  return {.status = code, .problem = code == 0 ? "" : formatted("exit status {}", code)};
}

class Child final : public Process {
 public:
  Exit run(const Launch& launch) override { return run(launch, nullptr); }
  Exit supervise(const Launch& launch, const std::function<void(const Exit&)>& on_exit) override {
    // In many a container nobody reaps orphans, and a zombie would keep its group in being.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1UL);
    Exit exit = run(launch, &on_exit);
    reap_orphans();
    return exit;
  }

  void signal(int number) override {
    const std::lock_guard lock(mutex_);
    if (is_over_) return;
    signal_ = number;
    send_signal();
  }

 private:
  Exit run(const Launch& launch, const std::function<void(const Exit&)>* on_exit) {
    if (last_signal() != 0) return {.start_error = ECANCELED};
    pid_t leader = 0;
    if (const int error = spawn(launch, leader)) return {.start_error = error};
    if (on_exit != nullptr) sentinel_ = start_sentinel(leader);
    {
      const std::lock_guard lock(mutex_);
      group_ = leader;
      send_signal();
    }
    Exit exit{.problem = "its exit status is lost"};
    while (leader != 0 || (on_exit != nullptr && sentinel_ != 0)) {
      int status = 0;
      // With no sentinel, a child that has moved to another group must still be found.
      const pid_t pid = ::waitpid(sentinel_ != 0 ? -group_ : leader, &status, WUNTRACED);
      if (pid < 0) break;
      if (WIFSTOPPED(status)) {
        on_stop(WSTOPSIG(status));
      } else if (pid == sentinel_) {
        sentinel_ = 0;
        interrupted_ = interrupted_ || is_ctrl_c(status);
        if (interrupted_) end_group();
      } else if (pid == leader) {
        leader = 0;
        exit = exit_of(status);
        interrupted_ = interrupted_ || is_ctrl_c(status);
        if (on_exit != nullptr && last_signal() == 0 && !interrupted_) {
          loan_.reset();
          (*on_exit)(exit);
        }
      }
    }
    end_sentinel();
    loan_.reset();
    await_group();
    if (lacks_terminal_) {
      exit = {.problem = "it asked for the terminal, and dirwatch is not in the foreground of one"};
    }
    exit.interrupted = interrupted_;
    return exit;
  }

  bool is_ctrl_c(int status) const {
    return had_terminal_ && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
  }

  /// A process in the background is stopped, with its whole group, when it uses the terminal.
  void on_stop(int number) {
    if (number == SIGTTIN || number == SIGTTOU) {
      // SIGCONT undoes a Ctrl-Z, so nothing slow may come between the loan and that.
      if (sentinel_ == 0 && !lacks_terminal_) sentinel_ = start_sentinel(group_);
      if (!loan_) loan_ = TerminalLoan::lend_to(group_, [this] { return last_signal() != 0; });
      had_terminal_ = had_terminal_ || loan_;
      lacks_terminal_ = lacks_terminal_ || (!loan_ && last_signal() == 0);
      ::kill(-group_, loan_ ? SIGCONT : SIGKILL);
    } else if (loan_) {
      // After `fg` the child asks again when it needs to.
      loan_.reset();
      suspend_own_group();
      ::kill(-group_, SIGCONT);
    }
  }

  /// The event loop hears of a Ctrl-C only when the run is over, so the end is seen to here.
  void end_group() {
    signal(SIGTERM);
    const Instant deadline = std::chrono::steady_clock::now() + 2s;
    siginfo_t info{};
    while (::waitid(P_PID, static_cast<id_t>(group_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid == 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
    }
    signal(SIGKILL);
  }

  /// A SIGINT that is already on its way to the sentinel ends it before this SIGKILL can.
  void end_sentinel() {
    if (sentinel_ == 0) return;
    int status = 0;
    ::kill(sentinel_, SIGKILL);
    ::waitpid(std::exchange(sentinel_, 0), &status, 0);
    interrupted_ = interrupted_ || is_ctrl_c(status);
  }

  /// Only adopted grandchildren can be waited for, so this looks for them. After SIGKILL it does
  /// not look for long, since one that nobody reaps stays in the group.
  void await_group() {
    constexpr int kLooksAfterKill = 200;
    std::unique_lock lock(mutex_);
    for (int looks = 0; signal_ != 0 && looks < kLooksAfterKill && ::kill(-group_, 0) == 0;) {
      if (signal_ == SIGKILL) ++looks;
      lock.unlock();
      if (::waitpid(-group_, nullptr, WNOHANG) <= 0) std::this_thread::sleep_for(1ms);
      lock.lock();
    }
    is_over_ = true;
  }

  /// A process that is stopped does not end until it is continued.
  void send_signal() const {
    if (group_ == 0 || signal_ == 0) return;
    ::kill(-group_, signal_);
    ::kill(-group_, SIGCONT);
  }

  int last_signal() {
    const std::lock_guard lock(mutex_);
    return signal_;
  }

  std::mutex mutex_;
  pid_t group_ = 0;
  int signal_ = 0;
  bool is_over_ = false;

  // Only for the thread that runs it.
  pid_t sentinel_ = 0;
  std::unique_ptr<TerminalLoan> loan_;
  bool had_terminal_ = false;
  bool lacks_terminal_ = false;
  bool interrupted_ = false;
};

}  // namespace

std::unique_ptr<Process> new_child() {
  return std::make_unique<Child>();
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

std::unique_lock<std::shared_mutex> hold_spawns() {
  return std::unique_lock(spawning());
}

uint64_t spawns_so_far() {
  return spawns;
}

}  // namespace dirwatch::sys
