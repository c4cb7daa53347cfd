#include <csignal>

#include "cli/arguments.h"
#include "compat/inotifywait.h"
#include "run/session.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/log.h"
#include "sys/path.h"
#include "sys/signals.h"

namespace dirwatch {
namespace {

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
    sys::log_line(error.what());
    return {ExitStatus::Error};
  }
}

}  // namespace
}  // namespace dirwatch

int main(int argc, char** argv) {
  const dirwatch::Outcome outcome = dirwatch::run_any_mode(argc, argv);
  dirwatch::sys::finish_log();
  if (outcome.signal != 0) dirwatch::sys::die_by(outcome.signal);
  return static_cast<int>(outcome.status);
}
