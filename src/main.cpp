#include <string_view>

#include "compat/inotifywait.h"
#include "sys/log.h"

int main(int argc, char** argv) {
  try {
    if (argc > 1 && std::string_view(argv[1]) == "--inotifywait") {
      return dirwatch::compat::run_inotifywait(argc - 1, argv + 1);
    }
    if (std::string_view(program_invocation_short_name) == "inotifywait") {
      return dirwatch::compat::run_inotifywait(argc, argv);
    }
    dirwatch::sys::log("only --inotifywait is built so far");
  } catch (const std::exception& error) {
    dirwatch::sys::log_line(error.what());
  }
  return 1;
}
