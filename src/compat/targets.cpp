#include "compat/targets.h"

#include <fcntl.h>

#include <array>

#include "sys/error.h"
#include "sys/fd.h"

namespace dirwatch::compat {
namespace {

std::string read_to_end(int fd) {
  std::string text;
  std::array<char, size_t{16} * 1024> buffer;
  for (;;) {
    const ssize_t size = ::read(fd, buffer.data(), buffer.size());
    if (size <= 0) return text;
    text.append(buffer.data(), static_cast<size_t>(size));
  }
}

/// A list that cannot be opened is not fatal to inotifywait, if there are operands too.
std::string read_list(const std::string& path, const Messages& messages) {
  if (path == "-") return read_to_end(STDIN_FILENO);
  if (const sys::Fd file = sys::open_file(path, O_RDONLY)) return read_to_end(file.get());
  const std::string reason = sys::describe(errno);
  messages.problem(sys::formatted("Couldn't open {}: {}", sys::printable(path), reason));
  return {};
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
