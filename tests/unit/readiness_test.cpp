#include <tuple>

#include "checks.h"
#include "deliver/work/task.h"

namespace dirwatch::test {
namespace {

TEST_CASE("whether a job may work on the version that it has found") {
  using sys::Writer;
  enum Version : uint8_t { Reported, Guessed, Later, Retried };
  struct Row {
    Version version;
    Writer writer;
    Duration age;  ///< By its times.
    Duration quiet;
    std::string verdict;
  };
  const std::vector<Row> table = {
      {Reported, Writer::None, 1ms, 0s, "goes"},
      {Reported, Writer::Unknown, 1ms, 0s, "goes"},
      {Reported, Writer::Present, 1h, 0s, "is still open for writing"},
      {Guessed, Writer::Unknown, 1h, 0s, "goes on a guess, and expects an event"},
      {Guessed, Writer::Unknown, 1ms, 0s, "has only just changed"},
      {Later, Writer::None, 1h, 0s, "has only just changed"},
      {Later, Writer::None, 1h, 1s, "goes, and expects an event"},
      {Later, Writer::Unknown, 1s, 1s, "has not been quiet for 40 seconds"},
      {Later, Writer::Unknown, 1min, 1s, "goes on a guess, and expects an event"},
      {Retried, Writer::Unknown, 1ms, 0s, "goes, and expects an event"},
      {Retried, Writer::Present, 1ms, 0s, "is still open for writing"},
  };
  const WallTime now(1000h);
  const DeliveryOptions options{.delete_done = true};
  for (const Row& row : table) {
    CAPTURE(&row - table.data());
    const sys::FileInfo info{.type = FileType::File,
                             .permissions = 0644,
                             .size = 2,
                             .mtime = now - row.age,
                             .ctime = now - row.age};
    Change file{.is_guess = row.version == Guessed, .path = "/in/a", .stamp = Stamp::of(info)};
    if (row.version == Later) --file.stamp.size;
    const deliver::Order order{.file = file,
                               .finished = row.version == Retried ? file.stamp : Stamp{}};
    deliver::Report report{.file = file};
    deliver::Task task{order, report};
    task.sources.push_back({.file = file, .seen = {row.writer, info}});

    const std::optional<deliver::Report::Ending> stop = why_unready(task, options, row.quiet, now);
    CHECK(row.verdict ==
          (stop ? std::get<deliver::Report::Unready>(*stop).reason
                : sys::formatted("goes{}{}", task.sources[0].is_guess ? " on a guess" : "",
                                 report.ahead ? ", and expects an event" : "")));
  }
}

TEST_CASE("whether a file of the same size was written during its command") {
  const std::vector<std::tuple<std::string, deliver::WriteSigns, bool>> table = {
      {"nothing", {}, false},
      {"chmod", {.events = IN_ATTRIB}, false},
      {"opened for writing, and closed", {.events = IN_CLOSE_WRITE}, false},
      {"both times set", {.events = IN_ATTRIB, .has_new_mtime = true}, false},
      {"mtime set back",
       {.events = IN_MODIFY, .has_new_mtime = true, .is_mtime_chosen = true},
       false},
      {"mtime set to now", {.events = IN_MODIFY, .has_lease = true, .has_new_mtime = true}, false},
      {"the same with no lease", {.events = IN_MODIFY, .has_new_mtime = true}, true},
      {"written within a tick", {.events = IN_MODIFY, .is_mtime_chosen = true}, true},
      {"written and closed", {.events = IN_MODIFY | IN_CLOSE_WRITE, .has_lease = true}, true},
      {"written through a mapping",
       {.events = IN_CLOSE_WRITE | IN_ATTRIB, .has_lease = true, .has_new_mtime = true},
       true},
      {"a new mtime on a polled mount", {.has_lease = true, .has_new_mtime = true}, true},
      {"events lost", {.has_lost_events = true, .has_lease = true}, true},
  };
  for (const auto& row : table) {
    CAPTURE(std::get<0>(row));
    CHECK(std::get<1>(row).show_a_write() == std::get<2>(row));
  }
}

}  // namespace
}  // namespace dirwatch::test
