#include "cli/values.h"

#include "checks.h"

namespace dirwatch::test {

TEST_CASE("a duration is seconds, or has a unit in any letter case") {
  const std::vector<std::pair<const char*, Duration>> cases{
      {"2", 2s},       {"0.5", 500ms}, {".25", 250ms}, {"500ms", 500ms},     {"5M", 5min},
      {"1.5h", 90min}, {"1d", 24h},    {"0", 0s},      {"0.0000000001", 1ns}};
  for (const auto& it : cases) CHECK(parse_duration(it.first).count() == it.second.count());
}

TEST_CASE("a duration may be compound and spelt out") {
  const std::vector<std::pair<const char*, Duration>> cases{
      {"1h30m", 90min}, {"1m 30s", 90s},          {"5min", 5min},     {"30sec", 30s},
      {"1w", 168h},     {" 2 days 1 hour ", 49h}, {"1s500ms", 1500ms}};
  for (const auto& it : cases) CHECK(parse_duration(it.first).count() == it.second.count());
}

TEST_CASE("in an age, a capital M could mean months") {
  for (const char* bad : {"6M", "1M2d", "1 M "})
    CHECK(mentions(refusal([&] { parse_age(bad); }), "months"));
  for (const char* text : {"6m", "6Min", "360000MS"}) CHECK(parse_age(text) == 6min);
}

TEST_CASE("anything else is no duration") {
  for (const char* bad :
       {"", "s", "1x", "1.2.3", "1e3", "inf", "nan", "1h30", "1h-5m", "1mo", "-1", "36501d"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_duration(bad), sys::Error);
  }
  CHECK_THROWS_AS(parse_positive_duration("0ms"), sys::Error);
}

TEST_CASE("a size is bytes, or has a unit of 1024 in any spelling") {
  CHECK(parse_size("0") == 0);
  CHECK(parse_size("500B") == 500);
  for (const char* text : {"4k", "4K", "4kb", "4KiB", " 4 KB "}) CHECK(parse_size(text) == 4096);
  CHECK(parse_size("1.5M") == 1'572'864);
  CHECK(parse_size("2Mi") == 2'097'152);
  CHECK(parse_size("1T") == 1'099'511'627'776);
  CHECK(parse_size("5gib") == 5'368'709'120);
  for (const char* bad : {"", "k", "1i", "1x", "1,000", "1e3", "-1", "99999999999G"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_size(bad), sys::Error);
  }
}

TEST_CASE("a number is whole and within its bounds") {
  CHECK(parse_number("010", 1, 10) == 10);
  for (const char* bad : {"", "0", "-1", "11", "1.5", "0x1", "99999999999999999999999"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_number(bad, 1, 10), sys::Error);
  }
}

TEST_CASE("an event brings the one that stands for it after a gap") {
  const EventSet events = parse_events("Close_Write, delete");
  CHECK(events.has(EventKind::Existing));
  CHECK(events.has(EventKind::Deleted));
  CHECK_FALSE(events.overlaps({EventKind::MovedTo, EventKind::MovedFrom}));
}

}  // namespace dirwatch::test
