#include "sys/signals.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>

#include "sys/error.h"

namespace dirwatch::sys {
namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : numbers) ::sigaddset(&set, number);
  return set;
}

}  // namespace

void block_signals(std::initializer_list<int> numbers) {
  const sigset_t set = set_of(numbers);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

bool is_ignored(int number) {
  struct sigaction action {};
  ::sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

void die_by(int number) {
  std::signal(number, SIG_DFL);
  const sigset_t set = set_of({number});
  ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(number);
  ::_exit(128 + number);  // Process 1 of a container cannot kill itself.
}

void suspend_own_group() {
  // Any thread may get the signal. Unblocking it makes this one look, before it goes on.
  const sigset_t stop = set_of({SIGTSTP});
  ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  ::kill(0, SIGTSTP);
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
}

void let_signals_end_init() {
  if (::getpid() != 1) return;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int it) { ::_exit(128 + it); });
}

void reap_orphans() {
  while (::waitpid(-1, nullptr, WNOHANG | __WNOTHREAD) > 0) continue;
}

SignalQueue::SignalQueue(std::initializer_list<int> numbers) {
  sigset_t set = set_of(numbers);
  ::sigaddset(&set, SIGCHLD);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_ = Fd(::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd_) throw_errno("cannot create a signalfd");
}

std::optional<Signal> SignalQueue::take() {
  signalfd_siginfo info{};
  while (::read(fd_.get(), &info, sizeof info) == sizeof info) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (number != SIGCHLD) return Signal{number, info.ssi_code == SI_KERNEL};
    reap_orphans();
  }
  return std::nullopt;
}

}  // namespace dirwatch::sys
