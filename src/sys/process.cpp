#include "sys/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "sys/directory.h"
#include "sys/signals.h"
#include "sys/stderr_tap.h"
#include "sys/terminal.h"
#include "sys/text.h"

namespace dirwatch::sys {
namespace {

Exit exit_of(int status) {
  if (WIFSIGNALED(status)) {
    const int number = WTERMSIG(status);
    return {.problem = formatted("killed by signal {} ({})", number, ::strsignal(number))};
  }
  const int code = WEXITSTATUS(status);
  return {.status = code, .problem = code == 0 ? "" : formatted("exit status {}", code)};
}

/// The children of all the threads of a process, zombies too.
std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const std::string& thread : names_in(formatted("/proc/{}/task", parent))) {
    const Fd file = open_file(formatted("/proc/{}/task/{}/children", parent, thread), O_RDONLY);
    for (const FileText list = read_all(file);
         const std::string_view word : split(list.text, ' ')) {
      if (!word.empty()) children.push_back(std::stoi(std::string(word)));
    }
  }
  return children;
}

class Child final : public Process {
 public:
  Exit run(const Launch& launch) override {
    if (signal_ != 0) return {.start_error = ECANCELED};
    if (launch.on_exit) {
      // In many a container nobody reaps orphans, and a zombie would keep its group in being.
      ::prctl(PR_SET_CHILD_SUBREAPER, 1UL);
      // A shell that execs this program hands its own children over, such as that of >(tee log).
      static const std::vector<pid_t> inherited = children_of(::getpid());
      spared_ = &inherited;
    }
    pid_t leader = 0;
    StderrTap tap;
    const int error = launch.on_exit ? spawn_guarded(launch, leader, sentinel_)
                                     : spawn(launch, tap.child_end(), leader);
    if (error != 0) return {.start_error = error};
    {
      const std::lock_guard lock(mutex_);
      group_ = leader;
      send_signal();
    }
    Exit exit{.problem = "its exit status is lost"};
    while (leader != 0 || (launch.on_exit && sentinel_ != 0)) {
      int status = 0;
      // With no sentinel, a child that has moved to another group must still be found.
      const pid_t pid = ::waitpid(sentinel_ != 0 ? -group_ : leader, &status, WUNTRACED);
      if (pid < 0) break;
      if (WIFSTOPPED(status)) {
        on_stop(WSTOPSIG(status));
      } else if (pid == sentinel_) {
        sentinel_ = 0;
        note_ctrl_c(status);
        if (interrupted_) end_group(launch.stop);
      } else if (pid == leader) {
        leader = 0;
        exit = exit_of(status);
        note_ctrl_c(status);
        if (launch.on_exit && signal_ == 0 && !interrupted_) {
          loan_.reset();
          launch.on_exit(exit);
        }
      }
    }
    note_ctrl_c(end_sentinel(std::exchange(sentinel_, 0)));
    loan_.reset();
    await_group();
    if (lacks_terminal_) {
      exit = {.problem = "it asked for the terminal, and dirwatch is not in the foreground of one"};
    }
    exit.interrupted = interrupted_;
    exit.stderr_tail = tap.finish(signal_);
    return exit;
  }

  void signal(int number) override {
    const std::lock_guard lock(mutex_);
    if (is_over_) return;
    signal_ = number;
    send_signal();
  }

 private:
  void note_ctrl_c(int status) {
    const bool has_died_of_it = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    if (has_died_of_it && had_terminal_ && signal_ != SIGINT) interrupted_ = true;
  }

  /// A process in the background is stopped, with its whole group, when it uses the terminal.
  void on_stop(int number) {
    if (number == SIGTTIN || number == SIGTTOU) {
      // SIGCONT undoes a Ctrl-Z, so nothing slow may come between the loan and that.
      if (sentinel_ == 0 && !lacks_terminal_) sentinel_ = start_sentinel(group_);
      if (!loan_) loan_ = TerminalLoan::lend_to(group_, signal_);
      had_terminal_ = had_terminal_ || loan_;
      lacks_terminal_ = lacks_terminal_ || (!loan_ && signal_ == 0);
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
    std::vector<pid_t> pids = children_of(::getpid());
    std::erase_if(pids, [this](pid_t pid) { return std::ranges::count(*spared_, pid) > 0; });
    for (size_t i = 0; i < pids.size(); ++i) {
      std::ranges::copy(children_of(pids[i]), std::back_inserter(pids));
    }
    // A daemon has left the session.
    std::erase_if(
        pids, [this](pid_t it) { return ::getsid(it) != ::getsid(0) || ::getpgid(it) == group_; });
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

  std::mutex mutex_;
  pid_t group_ = 0;
  const std::vector<pid_t>* spared_ = nullptr;  ///< Set before `group_`, if it is supervised.
  std::atomic<int> signal_ = 0;                 ///< The last one.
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

}  // namespace dirwatch::sys
