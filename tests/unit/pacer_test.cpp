#include "sys/pacer.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

struct Paced {
  size_t reads = 0;
  Duration longest_pause{};
  int64_t largest_batch = 0;
};

/// Plays one second in which an event comes at each `gap`. Those of one writer merge.
Paced play(Duration gap, bool are_writes, bool merges) {
  sys::Pacer pacer;
  Paced paced;
  const Instant start{1h};
  for (Instant last = start, now = start + gap; now < start + 1s; ++paced.reads) {
    const int64_t due = (now - start) / gap - (last - start) / gap;
    const int64_t events = merges ? std::min<int64_t>(due, 1) : due;
    pacer.note(now, static_cast<size_t>(events), are_writes && events > 0);
    paced.largest_batch = std::max(paced.largest_batch, events);
    last = now;
    now = pacer.is_pausing(now) ? pacer.resume_at() : start + ((now - start) / gap + 1) * gap;
    if (pacer.is_pausing(last)) paced.longest_pause = std::max(paced.longest_pause, now - last);
  }
  return paced;
}

}  // namespace

TEST_CASE("sparse events never wait") {
  CHECK(play(1ms, false, false).longest_pause.count() == 0);
  CHECK(play(100ms, true, true).longest_pause.count() == 0);
}

TEST_CASE("a long write and a busy log are read once in each longest pause") {
  for (const Duration gap : {Duration(2us), Duration(1ms)}) {
    const Paced paced = play(gap, true, true);
    CHECK(paced.reads < 110);
    CHECK((paced.longest_pause == 15ms));
  }
}

TEST_CASE("no pause lets events that do not merge fill the kernel's queue") {
  for (const bool are_writes : {false, true}) {
    const Paced paced = play(200ns, are_writes, false);
    CHECK(paced.largest_batch <= 2048);
    CHECK(paced.reads < 3000);
  }
}

}  // namespace dirwatch::test
