#include "cli/path_list.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "cli/values.h"
#include "model/path_list.h"
#include "sys/error.h"
#include "sys/fd.h"
#include "sys/file.h"

namespace dirwatch {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

/// Blanks around a path are nearly always a slip, but a name may have them.
std::string without_stray_blanks(const std::string& line) {
  const std::string bare(sys::trimmed(line));
  return bare == line || sys::stat_path(with_home(line), sys::Follow::No).error == 0 ? line : bare;
}

}  // namespace

std::vector<std::string> read_path_list(const std::string& file) {
  const sys::Fd input = file == "-" ? sys::Fd(::dup(STDIN_FILENO)) : sys::open_file(file, O_RDONLY);
  const auto [error, text] = input ? sys::read_all(input, kLargestPathList) : sys::FileText{errno};
  if (error != 0 && error != EFBIG)
    throw sys::Error("cannot read {}: {}", file, sys::describe(error));
  std::vector<std::string> paths;
  size_t at = 0;
  for (size_t number = 1; at < text.size(); ++number) {
    std::string line = text.substr(at, std::min<size_t>(text.find('\n', at) - at, PATH_MAX + 1));
    at += line.size() + 1;
    if (line.find('\0') <= PATH_MAX) {
      throw sys::Error("line {} of {} has a NUL byte; give one PATH a line, and not as UTF-16",
                       number, file);
    }
    if (line.size() > PATH_MAX) {
      throw sys::Error("line {} of {} is longer than PATH_MAX ({} bytes)", number, file, PATH_MAX);
    }
    // A file that is no list at all is better told by its first line.
    if (number == 1) require_short_list(text, file);
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.ends_with('\r')) line.pop_back();
    if (!sys::trimmed(line).empty()) paths.push_back(with_home(without_stray_blanks(line)));
  }
  return paths;
}

}  // namespace dirwatch
