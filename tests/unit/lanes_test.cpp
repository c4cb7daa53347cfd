#include "deliver/queue/lanes.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

constexpr Instant kNow(1h);

Event event(const char* path, EventKind kind = EventKind::CloseWrite) {
  return {{.kind = kind, .path = path}};
}

Words drain(Lanes& lanes, Instant now) {
  Words served;
  while (Lane* lane = lanes.first(now)) {
    const Event& first = lane->events.front();
    served.push_back(sys::formatted("{} {}", name_of(first.kind), first.path));
    lanes.advance(*lane, now);
  }
  return served;
}

}  // namespace

TEST_CASE("waiting events of one path merge into the latest, which keeps the place") {
  Lanes lanes;
  lanes.add(event("/a"), kNow);
  lanes.add(event("/b"), kNow);
  lanes.add(event("/a", EventKind::MovedTo), kNow);
  CHECK(drain(lanes, kNow) == Words{"MOVED_TO /a", "CLOSE_WRITE /b"});
}

TEST_CASE("an event for a path that is being worked on waits for that work") {
  Lanes lanes;
  lanes.add(event("/a"), kNow);
  Lane& lane = *lanes.first(kNow);
  lanes.set_running(lane);
  lanes.add(event("/a", EventKind::Delete), kNow);
  CHECK(lanes.first(kNow) == nullptr);
  lanes.advance(lane, kNow);
  CHECK(drain(lanes, kNow) == Words{"DELETE /a"});
}

TEST_CASE("a lane that waits for a retry holds up no other, but does hold up a marker") {
  Lanes lanes;
  lanes.add(event("/a"), kNow);
  lanes.add_marker(event("", EventKind::ScanEnd));
  lanes.add(event("/b"), kNow);
  lanes.postpone(*lanes.first(kNow), kNow + 1s);
  CHECK(drain(lanes, kNow) == Words{"CLOSE_WRITE /b"});
  CHECK_FALSE(lanes.take_marker());
  CHECK(drain(lanes, kNow + 1s) == Words{"CLOSE_WRITE /a"});
  CHECK(lanes.take_marker());
}

}  // namespace dirwatch::test
