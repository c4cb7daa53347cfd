#include <csignal>
#include <exception>
#include <mutex>

#include "cli/arguments.h"
#include "compat/inotifywait.h"
#include "sys/error.h"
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

Outcome run_any_mode(int argc, char** argv) {
  try {
    sys::reserve_standard_streams();
    sys::let_signals_end_init();
    const int skipped = argc > 1 && std::string_view(argv[1]) == "--inotifywait" ? 1 : 0;
    if (skipped > 0 || sys::base_name(argv[0]) == "inotifywait") {
      return {static_cast<ExitStatus>(compat::run_inotifywait(argc - skipped, argv + skipped))};
    }
    sys::block_signals({SIGUSR1, SIGUSR2});
    std::signal(SIGPIPE, SIG_IGN);
    return obey_arguments(argc, argv);
  } catch (const std::exception& error) {
    sys::log_line(cause_of(error));
    return {dynamic_cast<const sys::InUse*>(&error) != nullptr ? ExitStatus::InUse
                                                               : ExitStatus::Error};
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
