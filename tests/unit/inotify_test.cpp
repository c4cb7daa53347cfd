#include "sys/inotify.h"

#include <sys/stat.h>

#include <array>
#include <fstream>

#include "checks.h"

namespace dirwatch::test {

TEST_CASE("a loss has an overflow event after it, even while an earlier one is unread") {
  std::string directory = "/tmp/dirwatch-XXXXXX";
  REQUIRE(::mkdtemp(directory.data()) != nullptr);
  size_t limit = 0;
  std::ifstream("/proc/sys/fs/inotify/max_queued_events") >> limit;
  sys::Inotify inotify;
  inotify.add(directory, IN_CREATE | IN_DELETE);
  const auto overflow = [&, child = directory + "/d"] {
    for (size_t events = 0; events <= limit; events += 2) {
      ::mkdir(child.c_str(), 0700);
      ::rmdir(child.c_str());
    }
  };

  overflow();
  std::array<char, 4096> some;
  CHECK(::read(inotify.fd(), some.data(), some.size()) > 0);
  overflow();
  std::deque<sys::InotifyEvent> events;
  inotify.read(events);
  ::rmdir(directory.c_str());
  CHECK(events.back().mask == IN_Q_OVERFLOW);
}

}  // namespace dirwatch::test
