#include <utility>

#include "deliver/queue/queue.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

using deliver::QueuedPath;

constexpr Instant kNow(1h);

struct QueueRig {
  explicit QueueRig(bool merges = true)
      : queue(merges, [this](Entry&& entry) { note("passed", entry); }) {}

  void add(const char* path, EventKind kind = EventKind::CloseWrite,
           Receipt::Outcome outcome = Receipt::Outcome::Done) {
    queue.add({.change = {.kind = kind, .path = path}, .outcome = outcome}, kNow);
  }

  QueuedPath& start() {
    QueuedPath& path = *queue.next();
    queue.take(path);
    queue.start(path);
    return path;
  }

  void finish(QueuedPath& path) {
    const Entry entry = queue.pop(path);
    note(name_of(entry.change.kind), entry);
    queue.release(path, kNow);
  }

  Words drain() {
    while (queue.ready_paths() > 0) finish(start());
    return std::exchange(served, {});
  }

  void note(std::string_view what, const Entry& entry) {
    served.push_back(sys::formatted("{} {}", what, entry.change.path));
  }

  Words served;
  deliver::Queue queue;
};

}  // namespace

TEST_CASE("waiting changes of one path merge into the latest, which keeps the place") {
  QueueRig rig;
  rig.add("/a");
  rig.add("/b");
  rig.add("/a", EventKind::MovedTo);
  CHECK(rig.drain() == Words{"MOVED_TO /a", "CLOSE_WRITE /b"});
}

TEST_CASE("for a batch they do not merge, and keep the order in which they came") {
  QueueRig rig(false);
  rig.add("/a");
  rig.add("/b");
  rig.add("/a", EventKind::Delete);
  CHECK(rig.drain() == Words{"CLOSE_WRITE /a", "CLOSE_WRITE /b", "DELETE /a"});
}

TEST_CASE("a change for a path that is being worked on waits for that work, behind the others") {
  QueueRig rig;
  rig.add("/a");
  QueuedPath& path = rig.start();
  rig.add("/a", EventKind::Delete);
  CHECK(rig.drain().empty());
  rig.add("/b");
  rig.finish(path);
  CHECK(rig.drain() == Words{"CLOSE_WRITE /a", "CLOSE_WRITE /b", "DELETE /a"});
}

TEST_CASE("what needs no work keeps its place in its path, and hides no work") {
  QueueRig rig;
  rig.add("/a");
  rig.add("/a", EventKind::Delete, Receipt::Outcome::Noted);
  rig.add("/b", EventKind::Delete, Receipt::Outcome::Noted);
  CHECK(rig.drain() == Words{"passed /b", "CLOSE_WRITE /a", "passed /a"});
}

TEST_CASE("a path that waits for a retry holds up no other, but does hold up a marker") {
  QueueRig rig;
  rig.add("/a");
  rig.queue.add_marker();
  rig.add("/b");
  rig.queue.delay(rig.start(), QueuedPath::State::Delayed, kNow + 1s);
  rig.queue.wake(kNow);
  CHECK(rig.drain() == Words{"CLOSE_WRITE /b"});
  CHECK_FALSE(rig.queue.take_marker());
  rig.queue.wake(kNow + 1s);
  CHECK(rig.drain() == Words{"CLOSE_WRITE /a"});
  CHECK(rig.queue.take_marker());
}

TEST_CASE("a path that has to wait keeps only its latest change, for a batch too") {
  QueueRig rig(false);
  rig.add("/log");
  rig.add("/log");
  rig.queue.delay(rig.start(), QueuedPath::State::Delayed, kNow);
  for (int i = 0; i < 100; ++i) rig.add("/log");
  CHECK(rig.queue.work() == 1);
  CHECK(rig.queue.ready_work() == 0);
}

}  // namespace dirwatch::test
