#include "model/hold.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

using namespace sighting;
using sys::Writer;

constexpr WallTime kStart{std::chrono::years(50)};

/// A look at a file of that size, which was last written so long after the start.
Look saw(Writer writer, uint64_t size, Duration written = 0s) {
  const sys::FileInfo info{.type = FileType::File,
                           .permissions = 0644,
                           .links = 1,
                           .size = size,
                           .mtime = kStart + written,
                           .ctime = kStart + written};
  return {{writer, info}, Stamp::of(info)};
}

Look in_doubt(Look look) {
  look.is_in_doubt = true;
  return look;
}

Look opened(Look look) {
  look.is_opened = true;
  return look;
}

Look with_old_mtime(Look look) {
  look.stamp.mtime = look.probe.info.mtime = kStart - 24h;
  return look;
}

Arrived closed(const Look& look) {
  return {EventKind::CloseWrite, LastSeen::Closed, look};
}

Arrived moved_in(const Look& look) {
  return {EventKind::MovedTo, LastSeen::Placed, look};
}

Listed at_start(const Look& look) {
  return {EventKind::Existing, false, look};
}

Listed in_new_directory(const Look& look) {
  return {EventKind::Existing, true, look};
}

/// One sighting, what the file needs after it, and when it is next looked at. Times count from the
/// start.
struct Turn {
  Duration at;
  Sighting sighting;
  Needs needs;
  std::optional<Duration> next_look{};
};

/// Returns the hold that is left.
Hold play(const HoldRules& rules, const std::vector<Turn>& turns, bool is_polled = false) {
  const Instant start{1h};
  Hold hold;
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    CAPTURE(turn);
    const auto& [at, sighting, needs, next_look] = turns[turn];
    advance(hold, sighting, {rules, {}, is_polled, false, start + at, kStart + at});
    CHECK((hold.verdict.needs == needs));
    if (!hold.verdict.finished())
      CHECK((hold.next_look == (next_look ? start + *next_look : kNever)));
  }
  return hold;
}

const HoldRules kReporting{.policy = {.settle = {}, .poll_interval = 2s}};
const HoldRules kTaking{.policy = {.settle = {}, .poll_interval = 2s, .takes_files = true}};

}  // namespace

TEST_CASE("a held file goes by its events") {
  using enum Needs;
  SUBCASE("a close finishes it, with no look before") {
    const Hold hold = play(kReporting, {{0ms, Touched{LastSeen::Created}, NewLook, 50ms},
                                        {1ms, Written{}, NewLook, 50ms},
                                        {2ms, closed(saw(Writer::Unknown, 1)), Nothing}});
    CHECK((hold.kind == EventKind::CloseWrite && !hold.verdict.is_guess));
  }
  SUBCASE("a writer is looked for less and less often") {
    play(kReporting, {{0ms, Written{}, NewLook, 50ms},
                      {50ms, Looked{saw(Writer::Present, 1)}, Close, 100ms},
                      {400ms, Looked{saw(Writer::Present, 1)}, Close, 800ms},
                      {9s, Looked{saw(Writer::Present, 1)}, Close, 11s},
                      {11s, Looked{saw(Writer::None, 1)}, Nothing}});
  }
  SUBCASE("without a lease, a close is waited for until its event may have been lost") {
    const Hold hold = play(kReporting, {{0ms, Written{}, NewLook, 50ms},
                                        {50ms, Looked{saw(Writer::Unknown, 1)}, Close, 5min},
                                        {9s, EventsLost{}, Close, 9050ms},
                                        {9050ms, Looked{saw(Writer::Unknown, 1)}, Nothing}});
    CHECK(hold.verdict.is_guess);
  }
  SUBCASE("a file that is renamed while it is open keeps its origin only until a close") {
    const Hold hold = play(
        kReporting,
        {{0ms, Touched{LastSeen::Written, EventKind::MovedTo, Origin{"/a", {}}}, NewLook, 50ms},
         {1ms, closed(saw(Writer::Unknown, 1)), Nothing}});
    CHECK((hold.kind == EventKind::CloseWrite && !hold.origin));
  }
  SUBCASE("a write that has only set the mtime needs no close") {
    const Hold::Before reported{saw(Writer::Unknown, 1).stamp, LastSeen::Closed};
    play(kTaking, {{0ms, Written{reported}, NewLook, 50ms},
                   {1ms, StatusSet{}, NewLook, 50ms},
                   {50ms, Looked{with_old_mtime(saw(Writer::Unknown, 1)), false}, Nothing}});
  }
  SUBCASE("a doubt is settled by a second of quiet") {
    play(kReporting, {{0ms, Touched{}, NewLook, 50ms},
                      {50ms, Looked{saw(Writer::Unknown, 1)}, Moment, 1s},
                      {1s, Looked{saw(Writer::Unknown, 2, 900ms)}, Moment, 2s},
                      {2s, Looked{saw(Writer::Unknown, 2, 900ms)}, Nothing}});
  }
  SUBCASE("a failed file that is mended keeps its event and its proof") {
    const Hold hold =
        play(kReporting, {{0ms, Touched{LastSeen::Closed, EventKind::MovedTo}, NewLook, 50ms},
                          {50ms, Looked{saw(Writer::Unknown, 1)}, Nothing}});
    CHECK((hold.kind == EventKind::MovedTo && !hold.verdict.is_guess));
  }
  SUBCASE("a look that is in doubt finishes nothing") {
    play(kReporting, {{0ms, closed(in_doubt(saw(Writer::Unknown, 1))), NewLook, 50ms},
                      {50ms, Looked{saw(Writer::Unknown, 1)}, Nothing}});
  }
}

TEST_CASE("a held file that is to be taken away has its default wait") {
  using enum Needs;
  SUBCASE("each further close doubles it") {
    play(kTaking, {{0s, closed(saw(Writer::Unknown, 1)), DefaultWait, 50ms},
                   {50ms, Looked{saw(Writer::Unknown, 1)}, DefaultWait, 2s},
                   {1s, closed(saw(Writer::Unknown, 2, 1s)), DefaultWait, 1050ms},
                   {1050ms, Looked{saw(Writer::Unknown, 2, 1s)}, DefaultWait, 5s},
                   {5s, Looked{saw(Writer::Unknown, 2, 1s)}, Nothing}});
  }
  SUBCASE("an open keeps it waiting, unless a lease shows that to be a reader's") {
    play(kTaking, {{0s, closed(saw(Writer::Unknown, 1)), DefaultWait, 50ms},
                   {2s, Looked{opened(saw(Writer::Unknown, 1))}, DefaultWait, 4s},
                   {4s, Looked{opened(saw(Writer::None, 1))}, Nothing}});
  }
  SUBCASE("a rename needs none, given a lease") {
    play(kTaking, {{0s, moved_in(saw(Writer::None, 1)), Nothing}});
    play(kTaking, {{0s, moved_in(saw(Writer::Unknown, 1)), DefaultWait, 50ms},
                   {50ms, Looked{saw(Writer::Unknown, 1)}, DefaultWait, 40s}});
  }
}

TEST_CASE("a listed file waits from its ctime, unless it has just arrived") {
  using enum Needs;
  play(kReporting, {{5s, at_start(saw(Writer::Unknown, 1)), Nothing}});
  CHECK(play(kReporting, {{500ms, at_start(saw(Writer::Unknown, 1)), Moment, 550ms}}).delays_scan);
  CHECK(!play(kReporting, {{5s, at_start(saw(Writer::Present, 1)), Close, 5050ms}}).delays_scan);
  play(kReporting, {{5s, in_new_directory(saw(Writer::Unknown, 1)), Moment, 5050ms},
                    {5010ms, in_new_directory(saw(Writer::None, 1)), Moment, 5050ms},
                    {6s, Looked{saw(Writer::Unknown, 1)}, Nothing}});

  HoldRules once = kReporting;
  once.scan_only = true;
  play(once, {{0s, at_start(saw(Writer::Unknown, 1)), Moment, 50ms},
              {50ms, Looked{saw(Writer::Unknown, 2, 20ms)}, Close, 50ms}});
}

TEST_CASE("a polled file needs two polls that agree, and its wait counts from the first of all") {
  using enum Needs;
  const Hold hold = play(kReporting,
                         {{0s, at_start(saw(Writer::Unknown, 1)), Moment},
                          {2s, at_start(saw(Writer::Unknown, 2, 1s)), Moment},
                          {4s, at_start(saw(Writer::Unknown, 2, 1s)), Nothing}},
                         true);
  CHECK((hold.waiting_since() == Instant{1h}));
  CHECK(!play(kReporting,
              {{9s, at_start(saw(Writer::Unknown, 1)), Moment}, {9s, PollEnded{}, Moment}}, true)
             .delays_scan);
}

TEST_CASE("--settle and --min-age hold a file, but the time for its age is no wait") {
  using enum Needs;
  HoldRules rules = kReporting;
  rules.policy.settle = 3s;
  play(rules, {{0s, closed(saw(Writer::Unknown, 1)), Settling, 50ms},
               {50ms, Looked{saw(Writer::None, 1)}, Settling, 3s},
               {3s, Looked{saw(Writer::None, 1)}, Nothing}});
  rules.filter.min_age = 1min;
  const Hold hold = play(rules, {{10s, at_start(saw(Writer::None, 1)), Age, 1min},
                                 {1min, Looked{saw(Writer::None, 1)}, Nothing}});
  CHECK((hold.waiting_since() == Instant{1h + 1min}));
}

}  // namespace dirwatch::test
