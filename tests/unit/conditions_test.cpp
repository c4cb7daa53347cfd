#include "checks.h"
#include "rig.h"

namespace dirwatch::test {
namespace {

WatchOptions waiting_until(Until until, const std::vector<std::string>& globs = {}) {
  WatchOptions options = Rig::everything();
  options.filter = std::make_shared<Filter>(FilterRules{.globs = globs, .max_depth = UINT64_MAX});
  options.until = until;
  return options;
}

/// What the condition lacks after a while; nothing if it has been met.
Words lacking(Rig& rig, Duration time = 100ms) {
  rig.run_for(time);
  if (rig.watcher.condition_met()) return {};
  Words lines{};
  for (const auto& [subject, reason, since] : rig.watcher.condition().shortfall(9).obstacles) {
    lines.push_back(sys::formatted("{} {}", subject, reason));
  }
  return lines.empty() ? Words{"it holds, but was not noticed"} : lines;
}

}  // namespace

TEST_CASE("ready needs every PATH and every glob at the same moment") {
  Rig rig(waiting_until(Until::Ready, {"*.deb", "*.rpm"}));
  rig.watcher.add("/w/b.deb", ScanMode::Report);
  rig.start();
  CHECK(lacking(rig) == Words{"/w/in has no selected file", "/w/b.deb does not exist",
                              "-g *.deb matches no finished file",
                              "-g *.rpm matches no finished file"});
  rig.disk.put("/w/b.deb");
  rig.disk.put("/w/in/a.deb");
  CHECK(lacking(rig) == Words{"-g *.rpm matches no finished file"});
  const FakeDisk::Handle reopened = rig.disk.open("/w/b.deb");
  rig.disk.put("/w/in/a.rpm");
  CHECK(lacking(rig) == Words{"/w/b.deb is still open for writing"});
  rig.disk.remove_all("/w/in/a.rpm");
  rig.disk.close(reopened);
  CHECK(lacking(rig) == Words{"-g *.rpm matches no finished file"});
  rig.disk.put("/w/in/a.rpm");
  CHECK(lacking(rig, 0s).empty());
  CHECK(rig.warnings.empty());
}

TEST_CASE("ready is not met by a file that only the tree remembers, or that has a writer") {
  Rig rig(waiting_until(Until::Ready));
  rig.watcher.add("/w/b", ScanMode::Report);
  const FakeDisk::Handle upload = rig.disk.open("/w/b");
  rig.disk.put("/w/in/a");
  rig.start(ScanMode::Absorb);
  CHECK(lacking(rig) == Words{"/w/b is still open for writing"});
  CHECK(rig.watcher.condition().shortfall(1).exists_would_do);
  rig.disk.rename("/w/in", "/w/away");
  rig.disk.close(upload);
  CHECK(lacking(rig) == Words{"/w/in does not exist"});
}

TEST_CASE("a file with the time of the stamp is newer only if it is seen written") {
  WatchOptions options = waiting_until(Until::Ready);
  SUBCASE("watched") {}
  SUBCASE("polled") {
    options.poll = PollMode::Always;
    options.poll_interval = 100ms;
  }
  FakeDisk coarse;
  coarse.file_system.mtimes = FileSystem::Mtimes::TwoSeconds;
  coarse.put("/stamp");
  options.stat_filter.newer = coarse.find("/stamp")->mtime;
  options.keeps_status = true;
  Rig rig(options);
  rig.disk.file_system = coarse.file_system;
  rig.disk.put("/w/in/old");
  rig.start();
  CHECK(lacking(rig, 500ms) ==
        Words{"/w/in/old has the very same time as the file of --newer, and so is not newer"});
  rig.disk.put("/w/in/new");
  REQUIRE(rig.disk.find("/w/in/new")->ctime == options.stat_filter.newer);
  CHECK(lacking(rig, 20s).empty());
  CHECK(rig.take().size() == 1);
}

TEST_CASE("a large tree is checked less often, but the last change is never missed") {
  Rig rig(waiting_until(Until::Ready, {"*.a", "*.b"}));
  for (int i = 0; i < 600; ++i) rig.disk.put(sys::formatted("/w/in/{}.a", i));
  rig.start_quietly();
  rig.disk.put("/w/in/more.a");
  CHECK(lacking(rig, 0s).size() == 1);
  rig.disk.put("/w/in/last.b");
  CHECK(lacking(rig, 10ms).empty());
}

TEST_CASE("exists and gone go by events, or else by polls, and list nothing") {
  for (const size_t watch_limit : {size_t{0}, size_t{9}}) {
    const Duration delay = watch_limit == 0 ? 2s : 0s;
    Rig exists(waiting_until(Until::Exists));
    exists.disk.watch_limit = watch_limit;
    exists.disk.put("/w/in/a");
    exists.watcher.add("/w/run/pid", ScanMode::Report);
    exists.start();
    CHECK(lacking(exists) == Words{"/w/run/pid does not exist"});
    exists.disk.make_directory("/w/run");
    exists.disk.open("/w/run/pid");
    CHECK(lacking(exists, delay).empty());
    CHECK(exists.take().empty());

    Rig gone(waiting_until(Until::Gone));
    gone.disk.watch_limit = watch_limit;
    gone.start();
    CHECK(lacking(gone) == Words{"/w/in still exists"});
    gone.disk.remove_all("/w/in");
    CHECK(lacking(gone, delay).empty());
    CHECK(gone.warnings.empty());
  }
}

TEST_CASE("empty counts unfinished files, and is not fooled by a rename") {
  WatchOptions options = waiting_until(Until::Empty, {"*.csv"});
  SUBCASE("watched") {}
  SUBCASE("polled") {
    options.poll = PollMode::Always;
  }
  Rig rig(options);
  rig.disk.put("/w/in/other");
  rig.disk.put("/w/in/a.csv");
  rig.start();
  CHECK(lacking(rig, 9s) == Words{"/w/in/a.csv is still there (1 file, 9s old)"});
  rig.disk.make_directory("/w/in/d");
  rig.disk.rename("/w/in/a.csv", "/w/in/d/a.csv");
  CHECK(lacking(rig, 9s) == Words{"/w/in/d/a.csv is still there (1 file, 18s old)"});
  rig.disk.open("/w/in/b.csv");
  rig.disk.remove_all("/w/in/d");
  CHECK(lacking(rig, 9s) == Words{"/w/in/b.csv is still open for writing (1 file, 9s old)"});
  rig.disk.rename("/w/in", "/w/away");
  CHECK(lacking(rig, 9s) == Words{"/w/in does not exist"});
  rig.disk.remove_all("/w/away/b.csv");
  rig.disk.rename("/w/away", "/w/in");
  CHECK(lacking(rig, 9s).empty());
}

TEST_CASE(
    "a polled PATH that is moved away at any moment, with an open file in it, meets nothing") {
  WatchOptions options = waiting_until(Until::Ready);
  SUBCASE("ready") {}
  SUBCASE("empty") {
    options.until = Until::Empty;
    options.stat_filter.min_age = 5s;
    options.keeps_status = true;
  }
  options.poll = PollMode::Always;
  for (int moment = 0; moment < 60; ++moment) {
    CAPTURE(moment);
    Rig rig(options);
    rig.disk.write(rig.disk.open("/w/in/open"), 1);
    if (options.until == Until::Ready) rig.disk.put("/w/in/whole");
    rig.sleep(10min);
    rig.kernel->interfere = [&, looks = 0]() mutable {
      if (looks++ == moment) rig.disk.rename("/w/in", "/w/away");
    };
    rig.start(options.until == Until::Ready ? ScanMode::Absorb : ScanMode::Report);
    CHECK(!lacking(rig, 30s).empty());
  }
}

}  // namespace dirwatch::test
