#include "sys/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <thread>

#include "sys/poller.h"
#include "sys/signals.h"
#include "sys/text.h"

namespace dirwatch::sys {
namespace {

std::atomic<bool> is_on_loan = false;

}  // namespace

std::unique_ptr<TerminalLoan> TerminalLoan::lend_to(pid_t group, const std::atomic<int>& signal) {
  while (is_on_loan.exchange(true)) {
    if (signal != 0) return nullptr;
    std::this_thread::sleep_for(10ms);
  }
  Fd terminal = open_file("/dev/tty", O_RDWR);
  if (::tcgetpgrp(terminal.get()) == ::getpgrp() && signal == 0) {
    return std::make_unique<TerminalLoan>(std::move(terminal), group);
  }
  is_on_loan = false;
  return nullptr;
}

TerminalLoan::TerminalLoan(Fd terminal, pid_t group)
    : terminal_(std::move(terminal)), group_(group) {
  // Taking it back is done from the background, which would otherwise stop this process.
  block_signals({SIGTTOU});
  ::tcgetattr(terminal_.get(), &settings_);
  ::tcsetpgrp(terminal_.get(), group);
}

TerminalLoan::~TerminalLoan() {
  // If this process was stopped meanwhile, the shell has taken the terminal, and keeps it.
  const pid_t holder = ::tcgetpgrp(terminal_.get());
  if (holder == group_ || ::kill(-holder, 0) != 0) {
    ::tcsetpgrp(terminal_.get(), ::getpgrp());
    ::tcsetattr(terminal_.get(), TCSANOW, &settings_);
  }
  is_on_loan = false;
}

bool discard_typed_input() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  if (foreground == ::getpgrp()) ::tcflush(STDIN_FILENO, TCIFLUSH);
  return foreground > 0;
}

bool await_enter(int cancel_fd) {
  // In the background, a read then fails and does not stop this process.
  block_signals({SIGTTIN});
  for (;;) {
    std::array<pollfd, 2> fds{{{cancel_fd, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
    ::poll(fds.data(), fds.size(), -1);
    if (fds[0].revents != 0 || (fds[1].revents & ~POLLIN) != 0) return false;
    char key = 0;
    if (::read(STDIN_FILENO, &key, 1) < 0) wait_for(cancel_fd, POLLIN, 250ms);
    if (key == '\n') return true;
  }
}

WindowSize window_size() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 && size.ws_row > 0 ? WindowSize{size.ws_col, size.ws_row} : WindowSize{};
}

bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDOUT_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

size_t display_width(std::string_view text) {
  static auto* const utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const former = ::uselocale(utf8);
  size_t width = 0;
  while (const size_t length = utf8_length(text)) {
    wchar_t character = L'?';
    std::mbstate_t state{};
    std::mbrtowc(&character, text.data(), length, &state);
    const int columns = ::wcwidth(character);
    width += columns < 0 ? 1 : static_cast<size_t>(columns);
    text.remove_prefix(length);
  }
  ::uselocale(former);
  return width;
}

}  // namespace dirwatch::sys
