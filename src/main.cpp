#include <csignal>
#include <exception>
#include <mutex>

#include "cli/arguments.h"
#include "compat/inotifywait.h"
#include "run/session.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/log.h"
#include "sys/path.h"
#include "sys/signals.h"
#include "sys/stderr_tap.h"

namespace dirwatch {
namespace {

const char* cause_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

/// Ends the run for an exception that nothing catches, on whichever thread. Memory may be short,
/// and the log may be locked, so the line is written directly. Only the first thread gets to do so.
[[noreturn]] void give_up() {
  static std::mutex once;
  once.lock();
  const char* cause = "internal error";
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    cause = cause_of(error);
  }
  for (const char* part : {PROGRAM_NAME ": ", cause, "\n"})
    std::ignore = sys::write_all(STDERR_FILENO, part);
  ::_exit(static_cast<int>(ExitStatus::Error));
}

Outcome run_native(const std::vector<std::string>& arguments) {
  sys::block_signals({SIGUSR1, SIGUSR2});
  std::signal(SIGPIPE, SIG_IGN);
  const Invocation invocation = read_arguments(arguments);
  if (const auto* text = std::get_if<std::string>(&invocation)) {
    sys::print(*text);
    return {};
  }
  if (const auto* usage = std::get_if<Usage>(&invocation)) {
    std::ignore = sys::write_all(STDERR_FILENO, usage->text);
    return {ExitStatus::Error};
  }
  if (const auto* options = std::get_if<ListOptions>(&invocation)) {
    print_list(*options);
    return {};
  }
  if (const auto* options = std::get_if<SendOptions>(&invocation)) {
    return {send_requests(*options) ? ExitStatus::Done : ExitStatus::Error};
  }
  return run_session(std::get<Config>(invocation));
}

Outcome run_any_mode(int argc, char** argv) {
  try {
    sys::reserve_standard_streams();
    sys::let_signals_end_init();
    if (argc > 1 && std::string_view(argv[1]) == "--inotifywait") {
      return {static_cast<ExitStatus>(compat::run_inotifywait(argc - 1, argv + 1))};
    }
    if (sys::base_name(argv[0]) == "inotifywait") {
      return {static_cast<ExitStatus>(compat::run_inotifywait(argc, argv))};
    }
    return run_native({argv + 1, argv + argc});
  } catch (const sys::InUse& error) {
    sys::log_line(error.what());
    return {ExitStatus::InUse};
  } catch (const std::exception& error) {
    sys::log_line(cause_of(error));
    return {ExitStatus::Error};
  }
}

}  // namespace
}  // namespace dirwatch

int main(int argc, char** argv) {
  std::set_terminate(dirwatch::give_up);
  const dirwatch::Outcome outcome = dirwatch::run_any_mode(argc, argv);
  dirwatch::sys::StderrTap::disable();
  dirwatch::sys::reap_orphans();
  dirwatch::sys::flush_log(std::chrono::seconds(1));  // A slow reader gets a last, short chance.
  if (outcome.signal != 0) dirwatch::sys::die_by(outcome.signal);
  return static_cast<int>(outcome.status);
}
