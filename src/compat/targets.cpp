#include "compat/targets.h"

#include <fcntl.h>

#include "model/path_list.h"
#include "sys/error.h"
#include "sys/fd.h"

namespace dirwatch::compat {
namespace {

/// A list that cannot be opened is not fatal to inotifywait, if there are operands too.
std::string read_list(const std::string& path, const Messages& messages) {
  const sys::Fd file = path == "-" ? sys::Fd(::dup(STDIN_FILENO)) : sys::open_file(path, O_RDONLY);
  std::string list;
  if (!file) {
    const std::string reason = sys::describe(errno);
    messages.problem(sys::formatted("Couldn't open {}: {}", sys::printable(path), reason));
  } else if (sys::read_all(file.get(), list, kLargestPathList) == EFBIG ||
             has_too_many_paths(list)) {
    refuse_path_list(sys::printable(path));
  }
  return list;
}

void add(std::string_view word, Targets& targets) {
  word = word.substr(0, word.find('\0'));
  if (word.empty() || word == "@") return;
  if (word.starts_with('@')) {
    targets.excluded.insert(with_slash(std::string(word.substr(1))));
  } else {
    targets.paths.emplace_back(word);
  }
}

}  // namespace

Targets read_targets(const Options& options, const Messages& messages) {
  Targets targets;
  if (options.fromfile) {
    const std::string list = read_list(*options.fromfile, messages);
    for (const std::string_view line : sys::split(list, '\n')) add(line, targets);
  }
  for (const std::string& operand : options.operands) add(operand, targets);
  if (targets.paths.empty()) throw sys::Error("No files specified to watch!");
  return targets;
}

}  // namespace dirwatch::compat
