// Any text parses, CRLF and a byte order mark change nothing, and an escaped name matches itself.

#include "fuzz.h"
#include "model/gitignore.h"
#include "sys/text.h"

namespace dirwatch {

void fuzz(std::string_view input) {
  const std::string_view path = input.substr(0, input.find('\n'));
  const std::string_view text = input.substr(path.size());
  const std::optional<bool> verdict = Gitignore(text).ignores(path, true);
  if (text.find('\r') == std::string_view::npos) {
    const std::string saved = "\xef\xbb\xbf" + sys::replaced(text, '\n', "\r\n");
    require(Gitignore(saved).ignores(path, true) == verdict);
  }

  std::string name = "x";
  std::string escaped = "x";
  for (const char byte : path) {
    if (byte == '/' || byte == '\0' || byte == '\r') continue;
    name += byte;
    escaped += {'\\', byte};
  }
  require(Gitignore(std::string(text) + '\n' + escaped).ignores(name, false) == true);
  require(Gitignore(std::string(text) + "\n!" + escaped).ignores(name, false) == false);
}

}  // namespace dirwatch
