#include <nlohmann/json.hpp>

#include "checks.h"
#include "deliver/records/formatter.h"
#include "deliver/records/json_object.h"

namespace dirwatch::test {
namespace {

struct Paths final : PathCounts {
  size_t requested_paths() const override { return 3; }
  size_t available_paths() const override { return 2; }
};

Change arrival(const std::string& below) {
  return {.kind = EventKind::MovedTo,
          .below_at = 4,
          .path = "/in/" + below,
          .stamp = {.size = 42, .mtime = WallTime(86400s + 5ms)}};
}

std::string record(const RecordOptions& options, const Receipt& receipt, bool on_terminal = false) {
  const Paths paths;
  std::string out;
  Formatter(options, paths, on_terminal).append(out, receipt);
  return out;
}

std::string record(const RecordOptions& options, const std::string& below = "d/a.txt",
                   bool on_terminal = false) {
  return record(options, Receipt{.change = arrival(below), .batch = "000007"}, on_terminal);
}

std::string text(const std::string& format) {
  return record({.format = format, .terminator = ""});
}

}  // namespace

TEST_CASE("each conversion gives its part of the event") {
  CHECK(text("%p %P %f %d %w") == "/in/d/a.txt d/a.txt a.txt /in/d /in/d/");
  CHECK(text("%e %s %t %b %A/%R %%") == "MOVED_TO 42 86400 000007 2/3 %");
  CHECK(record({.format = "%t", .nanoseconds = true}) == "86400.005000000\n");
  CHECK(record({.format = "%M", .time_format = "%Y"}) == "1970\n");
}

TEST_CASE("a rename has its old path at the arrival, and is one line for people") {
  RecordOptions for_people{.style = RecordStyle::Long, .time_format = "T"};
  for_people.typed_paths = {{"/in", "../in/"}};
  Receipt receipt{.change = arrival("b")};
  receipt.change.novelty = Novelty::Renamed;
  receipt.change.from = "/in/a\n";
  CHECK(record({.format = "%c %o"}, receipt) == "renamed /in/a\\n\n");
  CHECK(record(for_people, receipt) == "T  renamed    42  ../in/a\\n -> ../in/b\n");
  CHECK(mentions(record({.style = RecordStyle::Json}, receipt),
                 R"("change":"renamed","from":"/in/a\n")"));

  receipt.change.kind = EventKind::MovedFrom;
  receipt.change.from.clear();
  CHECK(record({.format = "%c %o"}, receipt) == "removed \n");
  CHECK(record(for_people, receipt).empty());
}

TEST_CASE("JSON has the exact bytes of where a file was moved") {
  CHECK(mentions(
      record({.style = RecordStyle::Json}, Receipt{.change = arrival("a"), .moved_to = "/\xe9"}),
      R"("moved_to_hex":"2fe9")"));
}

TEST_CASE("a JSON string is what the library would write, with any byte at any place") {
  for (const bool only_ascii : {false, true}) {
    for (int byte = 0; byte < 256; ++byte) {
      for (const std::string_view around : {"abc", "abcdefghijklmnopqrs", "\u00e9\u4e16"}) {
        for (size_t at = 0; at <= around.size(); ++at) {
          const std::string name = std::string(around).insert(at, 1, static_cast<char>(byte));
          std::string out;
          JsonObject object(out, only_ascii);
          object.add_text("k", name);
          object.end();
          REQUIRE(out == nlohmann::json{{"k", name}}.dump(
                             -1, ' ', only_ascii, nlohmann::json::error_handler_t::replace));
        }
      }
    }
  }
}

TEST_CASE("widths and escapes are those of printf") {
  CHECK(text("%-10e|%5s|%05s|%.3f") == "MOVED_TO  |   42|00042|a.t");
  CHECK(text(R"(%n\n\t\\\q)") == "\n\n\t\\\\q");
  CHECK(text(R"(%0%s\0)") == std::string({'\0', '4', '2', '\0'}));
}

TEST_CASE("a bad format is refused with the part at fault") {
  CHECK(mentions(refusal([] { text("%p %-5z"); }), "'%-5z'"));
  CHECK(mentions(refusal([] { text("100%"); }), "'%'"));
  CHECK(mentions(refusal([] { text("%99999999999999999999p"); }), "limit"));
}

TEST_CASE("a name is exact, unless it would forge a line or steer a terminal") {
  CHECK(record({.format = "%f", .terminator = {'\0'}}, "a\n%s") == std::string("a\n%s") + '\0');
  CHECK(record({.format = "%f"}, "a\n\x1b") == "a\\n\x1b\n");
  CHECK(record({.format = "%f"}, "a\x1b", true) == "a\\x1b\n");
}

TEST_CASE("quoting keeps a name in one piece") {
  CHECK(record({.format = "%q"}, "it's $(x)") == "'/in/it'\\''s $(x)'\n");
  CHECK(record({.format = "%q"}, "a\n'") == "$'/in/a\\012\\047'\n");
  CHECK(record({.style = RecordStyle::Csv}, "a,\"b") == "MOVED_TO,\"/in/a,\"\"b\",42,86400\n");
  CHECK(mentions(record({.style = RecordStyle::Json}, "\xe9"), R"("path_hex":"2f696e2fe9")"));
}

}  // namespace dirwatch::test
