#include "sys/descendants.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "sys/directory.h"
#include "sys/file.h"
#include "sys/text.h"

namespace dirwatch::sys {

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const std::string& thread : names_in(formatted("/proc/{}/task", parent))) {
    const FileText list = read_small_file(formatted("/proc/{}/task/{}/children", parent, thread),
                                          Follow::Yes, SIZE_MAX);
    for (const std::string_view word : split(list.text, ' ')) {
      pid_t pid = 0;
      std::from_chars(word.data(), word.data() + word.size(), pid);
      if (pid > 0) children.push_back(pid);
    }
  }
  return children;
}

std::vector<pid_t> descendants_in_session(const std::vector<pid_t>& spared) {
  std::vector<pid_t> found = children_of(::getpid());
  std::erase_if(found, [&](pid_t pid) { return std::ranges::count(spared, pid) > 0; });
  for (size_t i = 0; i < found.size(); ++i) {
    std::ranges::copy(children_of(found[i]), std::back_inserter(found));
  }
  std::erase_if(found, [session = ::getsid(0)](pid_t pid) { return ::getsid(pid) != session; });
  return found;
}

}  // namespace dirwatch::sys
