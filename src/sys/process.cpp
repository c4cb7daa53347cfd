#include "sys/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "sys/descendants.h"
#include "sys/error.h"
#include "sys/file.h"
#include "sys/path.h"
#include "sys/signals.h"
#include "sys/stderr_tap.h"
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
  std::erase_if(environment, [](const char* it) { return std::strchr(it, '=') == nullptr; });
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    const auto replaces = [&](std::string_view it) { return it.substr(0, it.find('=')) == name; };
    if (std::ranges::none_of(variables, replaces)) environment.push_back(*entry);
  }
  return environment;
}

/// Returns 0 or an errno value. `errors` is its stderr, or negative to share this process's.
int spawn(const Launch& launch, int errors, short separation, pid_t& pid) {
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
      &attributes, static_cast<short>(separation | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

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
  ::prctl(PR_SET_PDEATHSIG, SIGRTMAX);
  for (siginfo_t info{}; ::getppid() == parent && info.si_signo != SIGRTMAX;) {
    // Whichever signal the parent ends the group with ends this process too.
    if (info.si_pid == parent && info.si_signo != SIGCONT) ::_exit(0);
    ::sigwaitinfo(&signals, &info);
  }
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
    // A shell that execs this program hands its own children over, such as that of >(tee log).
    static const std::vector<pid_t> inherited = children_of(::getpid());
    {
      const std::lock_guard lock(mutex_);
      spared_ = &inherited;
    }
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
    const std::unique_ptr<StderrTap> tap = launch.keeps_stderr ? StderrTap::open() : nullptr;
    if (const int error =
            spawn(launch, tap ? tap->child_end() : -1, POSIX_SPAWN_SETPGROUP, leader)) {
      return {.start_error = error};
    }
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
        if (interrupted_) end_group(launch.stop);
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
    if (tap) exit.stderr_tail = tap->finish([this] { return last_signal() != 0; });
    return exit;
  }

  bool is_ctrl_c(int status) {
    return had_terminal_ && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT &&
           last_signal() != SIGINT;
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
  void end_group(const StopRule& stop) {
    signal(stop.signal);
    const Instant deadline = std::chrono::steady_clock::now() + stop.timeout;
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
    for (int looks = 0; signal_ != 0 && looks < kLooksAfterKill;) {
      const std::vector<pid_t> others = strays();
      if (others.empty() && ::kill(-group_, 0) != 0) break;
      const bool is_killed = signal_ == SIGKILL;
      if (is_killed) ++looks;
      lock.unlock();
      bool has_reaped = ::waitpid(-group_, nullptr, WNOHANG) > 0;
      for (const pid_t pid : others) {
        if (is_killed) ::kill(pid, SIGKILL);
        has_reaped = ::waitpid(pid, nullptr, WNOHANG) > 0 || has_reaped;
      }
      if (!has_reaped) std::this_thread::sleep_for(spared_ == nullptr ? 1ms : 3ms);
      lock.lock();
    }
    is_over_ = true;
  }

  /// What a supervised program has started in other groups, as timeout(1) and shells with job
  /// control do. A helper that is being started has not left the session yet, so none may be.
  std::vector<pid_t> strays() const {
    if (spared_ == nullptr) return {};
    const auto no_spawns = hold_spawns();
    std::vector<pid_t> pids = descendants_in_session(*spared_);
    std::erase_if(pids, [this](pid_t pid) { return ::getpgid(pid) == group_; });
    return pids;
  }

  /// A process that is stopped does not end until it is continued.
  void send_signal() const {
    if (group_ == 0 || signal_ == 0) return;
    std::vector<pid_t> targets = strays();
    targets.push_back(-group_);
    for (const pid_t target : targets) {
      ::kill(target, signal_);
      ::kill(target, SIGCONT);
    }
  }

  int last_signal() {
    const std::lock_guard lock(mutex_);
    return signal_;
  }

  std::mutex mutex_;
  pid_t group_ = 0;
  const std::vector<pid_t>* spared_ = nullptr;  ///< Null unless it is supervised.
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

std::optional<std::string> output_of(Launch launch) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  launch.output = writer.get();
  pid_t pid = 0;
  if (spawn(launch, open_file("/dev/null", O_WRONLY).get(), POSIX_SPAWN_SETSID, pid) != 0)
    return std::nullopt;
  writer.close();
  std::string text;
  std::array<char, 16384> chunk;
  for (ssize_t size = 0; (size = ::read(reader.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), static_cast<size_t>(size));
  }
  int status = -1;
  ::waitpid(pid, &status, 0);
  return status == 0 ? std::optional(std::move(text)) : std::nullopt;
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
