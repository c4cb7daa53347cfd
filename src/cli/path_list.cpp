#include "cli/path_list.h"

#include <fcntl.h>

#include <array>
#include <climits>

#include "cli/values.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/file.h"

namespace dirwatch {
namespace {

constexpr size_t kMaxLines = 1'000'000;
constexpr size_t kMaxMebibytes = 64;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

/// Blanks around a path are nearly always a slip, but a name may have them.
std::string without_stray_blanks(const std::string& line) {
  const std::string bare(sys::trimmed(line));
  return bare == line || sys::stat_path(with_home(line), sys::Follow::No).error == 0 ? line : bare;
}

}  // namespace

std::vector<std::string> read_path_list(const std::string& file) {
  const sys::Fd input = file == "-" ? sys::Fd(::dup(STDIN_FILENO)) : sys::open_file(file, O_RDONLY);
  if (!input) sys::throw_errno("cannot read {}", file);
  std::vector<std::string> paths;
  std::string line;
  size_t number = 1;
  const auto end_line = [&] {
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.ends_with('\r')) line.pop_back();
    if (!sys::trimmed(line).empty()) paths.push_back(with_home(without_stray_blanks(line)));
    line.clear();
    ++number;
  };
  std::array<char, 65536> buffer;
  size_t total = 0;
  while (const ssize_t size = ::read(input.get(), buffer.data(), buffer.size())) {
    if (size < 0) sys::throw_errno("cannot read {}", file);
    total += static_cast<size_t>(size);
    for (const char byte : std::string_view(buffer.data(), static_cast<size_t>(size))) {
      if (number > kMaxLines || total > kMaxMebibytes << 20U) {
        throw sys::Error("--fromfile: {} is past the limit of {} lines or {} MiB", file, kMaxLines,
                         kMaxMebibytes);
      }
      if (byte == '\n') {
        end_line();
      } else if (byte == '\0') {
        throw sys::Error("line {} of {} has a NUL byte; give one PATH a line, and not as UTF-16",
                         number, file);
      } else if ((line += byte).size() > PATH_MAX) {
        throw sys::Error("line {} of {} is longer than PATH_MAX ({} bytes)", number, file,
                         PATH_MAX);
      }
    }
  }
  end_line();
  return paths;
}

}  // namespace dirwatch
