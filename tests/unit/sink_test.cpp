#include <filesystem>
#include <fstream>
#include <set>

#include "checks.h"
#include "deliver/records/output.h"
#include "fake_sink.h"

namespace dirwatch::test {
namespace {

struct OutputFixture : PathCounts {
  ~OutputFixture() override { executor->jobs.clear(); }

  size_t requested_paths() const override { return 1; }
  size_t available_paths() const override { return 1; }

  void give(const char* path, Receipt::Outcome outcome = Receipt::Outcome::Done) {
    output.take({.change = {.path = path}, .outcome = outcome});
  }
  void write_by_job() {
    output.start();
    executor->run_one();
    output.collect();
  }

  DeliveryOptions options;
  std::shared_ptr<FakeSink> sink = std::make_shared<FakeSink>();
  std::shared_ptr<JobQueue> executor = std::make_shared<JobQueue>();
  Words acknowledged;
  Output output{options, *this, sink, executor,
                [this](const Receipt& it) { acknowledged.push_back(it.change.path); }};
};

/// A real directory, for the real sinks.
struct LogFolder {
  LogFolder() {
    path = std::filesystem::temp_directory_path() / "dirwatch-XXXXXX";
    REQUIRE(::mkdtemp(path.data()) != nullptr);
    options.output_file = path + "/log.txt";
  }
  ~LogFolder() { std::filesystem::remove_all(path); }

  /// "name:text" for each file, with "." as the name of a hidden one.
  Words files() const {
    std::multiset<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      std::ostringstream text;
      text << std::ifstream(entry.path()).rdbuf();
      const std::string name = entry.path().filename();
      found.insert((name.starts_with('.') ? "." : name) + ':' + text.str());
    }
    return {found.begin(), found.end()};
  }

  std::string path;
  DeliveryOptions options;
};

}  // namespace

TEST_CASE_FIXTURE(OutputFixture,
                  "a receipt is acknowledged when all records up to its own are in the pipe") {
  sink->room = 4;
  give("/quiet", Receipt::Outcome::Noted);
  give("/a");
  give("/b");
  give("/later", Receipt::Outcome::Noted);
  CHECK(acknowledged == Words{"/quiet"});
  output.collect();
  CHECK(acknowledged == Words{"/quiet", "/a"});
  CHECK(output.unacknowledged() == 1);
  sink->room = 100;
  output.collect();
  CHECK(acknowledged == Words{"/quiet", "/a", "/b", "/later"});
  CHECK(sink->text == "/a\n/b\n");
  CHECK(executor->jobs.empty());
}

TEST_CASE_FIXTURE(OutputFixture, "a file is written only by a job, in order") {
  sink->is_file = true;
  give("/a");
  output.collect();
  output.start();
  give("/b");
  output.start();
  CHECK(sink->text.empty());
  CHECK(executor->jobs.size() == 1);
  write_by_job();
  CHECK(acknowledged == Words{"/a"});
  write_by_job();
  CHECK(sink->text == "/a\n/b\n");
  CHECK(output.is_flushed());
}

TEST_CASE_FIXTURE(
    OutputFixture,
    "a shortage leaves records for the next try, and any other failure ends the output") {
  sink->is_file = true;
  sink->before_write = [] { throw sys::Shortage("no descriptor"); };
  give("/a");
  CHECK_THROWS_AS(write_by_job(), sys::Shortage);
  sink->before_write = [] {};
  give("/b");
  write_by_job();
  sink->before_write = [] { throw sys::Error("full"); };
  give("/c");
  CHECK(refusal([&] { write_by_job(); }) == "full");
  sink->before_write = [] {};
  write_by_job();
  CHECK(sink->text == "/a\n/b\n");
  CHECK(acknowledged == Words{"/a", "/b"});
  CHECK_FALSE(output.has_room());
}

TEST_CASE_FIXTURE(LogFolder,
                  "a batch file gets its name only when it has ended and been published") {
  options.batches.count = 2;
  const std::shared_ptr<Sink> sink = open_sink(options, {});
  sink->write("marker ", "");
  sink->write("a ", "000001");
  sink->write("b ", "000002");
  sink->end_batch("000001");
  CHECK(sink->sync().size() == 2);
  CHECK(files() == Words{".:b ", ".:marker a "});
  sink->publish();
  CHECK(files() == Words{".:b ", "log_000001.txt:marker a "});
}

TEST_CASE_FIXTURE(
    LogFolder,
    "the next sink cuts a batch file back to its checkpoint, and removes one that had none") {
  options.batches.count = 2;
  const std::shared_ptr<Sink> sink = open_sink(options, {});
  sink->write("saved ", "000007");
  const std::vector<Segment> checkpoint = sink->sync();
  sink->write("unsaved ", "000007");
  sink->write("unsaved ", "000008");
  sink->sync();  // Its commit never came.
  sink->close();
  CHECK(open_sink(options, checkpoint)->highest_batch() == 7);
  CHECK(files() == Words{"log_000007.txt:saved "});
}

TEST_CASE_FIXTURE(LogFolder, "half a record that a crash left does not spoil the next") {
  std::ofstream(options.output_file) << "whole\nha";
  open_sink(options, {})->write("next\n", "");
  CHECK(files() == Words{"log.txt:whole\nha\nnext\n"});
}

}  // namespace dirwatch::test
