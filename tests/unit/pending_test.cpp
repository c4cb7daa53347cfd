#include <algorithm>
#include <utility>

#include "checks.h"
#include "rig.h"

namespace dirwatch::test {
namespace {

WatchOptions taking_files() {
  WatchOptions options = Rig::everything();
  options.takes_files = true;
  return options;
}

}  // namespace

TEST_CASE("a file that is to be moved waits longer each time that its writer comes back") {
  Rig rig(taking_files());
  rig.start_quietly();
  for (const Duration wait : {2s, 4s, 8s, 16s, 32s, 40s, 40s}) {
    rig.disk.put("/w/in/a");
    CHECK(rig.after(wait - 1ms).empty());
  }
  CHECK(rig.after(1ms) == Words{"CLOSE_WRITE a"});
  rig.disk.put("/w/in/a");
  CHECK(rig.after(2s) == Words{"CLOSE_WRITE a"});
}

TEST_CASE("a file that is to be moved waits by how it came") {
  Rig rig(taking_files());
  rig.start_quietly();
  rig.disk.make_directory("/w/d");
  rig.disk.put("/w/d/a");
  SUBCASE("a rename, of the file or of its directory, needs no wait") {
    rig.disk.put("/w/in/part");
    rig.disk.rename("/w/in/part", "/w/in/b");
    rig.disk.rename("/w/d", "/w/in/d");
    CHECK(rig.after(0s) == Words{"MOVED_TO b", "MOVED_TO d/a"});
  }
  SUBCASE("a close is no guess without a lease") {
    rig.kernel->grants_leases = false;
    rig.disk.put("/w/in/b");
    rig.run_for(2s);
    CHECK(!rig.events.at(0).is_guess);
  }
  SUBCASE("a guess takes 40 seconds") {
    rig.kernel->grants_leases = false;
    rig.disk.rename("/w/d/a", "/w/in/a");
    CHECK(rig.after(39s).empty());
    rig.run_for(1s);
    CHECK(rig.events.at(0).is_guess);
  }
}

TEST_CASE("without a lease, a file that is to be moved is a guess while it is open") {
  Rig rig(taking_files());
  rig.kernel->grants_leases = false;
  rig.start_quietly();
  rig.disk.put("/w/in/a");
  const FakeDisk::Handle file = rig.disk.find("/w/in/a");
  SUBCASE("a writer that comes back and takes its time is waited for") {
    rig.disk.reopen("/w/in/a");
    CHECK(rig.after(30s).empty());
    rig.disk.write(file, 2);
    rig.disk.close(file);
    rig.run_for(4s);
    CHECK(rig.events.at(0).stamp.size == 2);
    CHECK(!rig.events.at(0).is_guess);
  }
  SUBCASE("the open goes along with a rename") {
    rig.disk.reopen("/w/in/a");
    rig.disk.rename("/w/in/a", "/w/in/b");
    CHECK(rig.after(39s).empty());
    rig.run_for(1s);
    CHECK(rig.events.at(0).is_guess);
  }
  SUBCASE("a reader's close ends the wait") {
    rig.disk.open_to_read(file);
    CHECK(rig.after(10s).empty());
    rig.disk.close_reader(file);
    rig.run_for(2s);
    CHECK(!rig.events.at(0).is_guess);
  }
  SUBCASE("readers do not double the wait") {
    rig.run_for(1s);
    rig.disk.open_to_read(file);
    rig.disk.close_reader(file);
    CHECK(rig.after(1s) == Words{"CLOSE_WRITE a"});
  }
}

TEST_CASE("without a lease, no close ends the doubt about writers from before the start") {
  Rig rig(taking_files());
  rig.kernel->grants_leases = false;
  const FakeDisk::Handle upload = rig.disk.open("/w/in/a");
  rig.disk.write(upload, 1);
  rig.start_quietly();
  SUBCASE("while the file is held") {}
  SUBCASE("after it was reported on a guess") {
    REQUIRE(rig.after(1min).size() == 1);
    rig.events.clear();
  }
  rig.disk.close(rig.disk.reopen("/w/in/a"));
  CHECK(rig.after(10s).empty());
  rig.disk.write(upload, 2);
  rig.disk.close(upload);
  CHECK(rig.after(30s).empty());
  rig.run_for(15s);
  CHECK(rig.events.at(0).is_guess);
}

TEST_CASE("opens are asked for only where files are taken away") {
  Rig rig;
  rig.start_quietly();
  CHECK((rig.disk.find("/w/in")->mask & OpenFiles::kMask) == 0);
}

TEST_CASE("a guess that is to end the run needs more quiet, unless the file came whole") {
  WatchOptions options = Rig::everything();
  options.final_guess = 10s;
  Rig rig(options);
  rig.kernel->grants_leases = false;
  rig.disk.put("/w/in/early");
  rig.disk.put("/w/renamed");
  rig.sleep(4s);
  rig.start();
  rig.run_for(1s);
  rig.disk.put("/w/in/closed");
  rig.disk.rename("/w/renamed", "/w/in/renamed");
  CHECK(rig.after(4999ms) == Words{"CLOSE_WRITE closed", "MOVED_TO renamed"});
  CHECK(rig.after(1ms) == Words{"EXISTING early"});
}

TEST_CASE("files that arrive together wait together") {
  Rig rig(taking_files());
  rig.start_quietly();
  for (int number = 0; number < 1000; ++number) rig.disk.put("/w/in/" + std::to_string(number));
  CHECK(rig.after(1999ms).empty());
  CHECK(rig.after(1ms).size() == 1000);
}

TEST_CASE("a single scan sits out a default wait once, counted from the ctime") {
  WatchOptions options = taking_files();
  options.scan_only = true;
  Rig rig(options);
  SUBCASE("as another user") {
    rig.kernel->grants_leases = false;
  }
  SUBCASE("on a share") {
    rig.disk.file_system.is_remote = true;
  }
  rig.disk.put("/w/in/old");
  rig.sleep(1min);
  rig.disk.put("/w/in/quiet");
  rig.disk.set_times("/w/in/quiet", rig.disk.now - 48h);
  const FakeDisk::Handle upload = rig.disk.open("/w/in/growing");
  rig.sleep(10s);
  rig.start();
  CHECK(rig.after(20s) == Words{"EXISTING old"});
  rig.disk.write(upload, 1);
  CHECK(rig.after(9s).empty());
  CHECK(!rig.watcher.scan_reported());
  CHECK(rig.after(2s) == Words{"EXISTING quiet"});
  CHECK(rig.watcher.scan_reported());
  CHECK(rig.after(1min).empty());
}

TEST_CASE("the placeholder that tar leaves for a link is not finished, however old it is") {
  Rig rig;
  SUBCASE("on a local disk") {}
  SUBCASE("on a share") {
    rig.disk.file_system.is_remote = true;
  }
  rig.disk.put("/w/in/a", 0);
  rig.disk.change_mode("/w/in/a", 0);
  rig.sleep(2h);
  rig.start();
  CHECK(rig.after(1min).empty());
  rig.disk.change_mode("/w/in/a", 0644);
  CHECK(rig.after(5s) == Words{"EXISTING a"});
}

TEST_CASE("without a lease, a file that is renamed between its creation and its close waits") {
  Rig rig;
  rig.kernel->grants_leases = false;
  rig.start_quietly();
  const FakeDisk::Handle file = rig.disk.open("/w/in/a");
  rig.disk.rename("/w/in/a", "/w/in/b");
  CHECK(rig.after(10s).empty());
  rig.disk.close(file);
  CHECK(rig.after(1s) == Words{"CLOSE_WRITE b"});
}

TEST_CASE("without a lease, a close is seen at any moment of its directory's rename") {
  for (int moment = 1; moment < 20; ++moment) {
    CAPTURE(moment);
    Rig rig;
    rig.kernel->grants_leases = false;
    rig.disk.make_directory("/w/in/d");
    rig.start_quietly();
    FakeDisk::Handle file = rig.disk.open("/w/in/d/a");
    rig.disk.write(file, 1);
    rig.run_for(1s);
    rig.kernel->interfere = [&, looks = moment]() mutable {
      if (--looks == 0) rig.disk.close(std::exchange(file, nullptr));
    };
    rig.disk.rename("/w/in/d", "/w/in/e");
    rig.run_for(5s);
    CHECK(rig.events.size() == (file ? 0 : 1));
    rig.kernel->interfere = [] {};
    if (file) rig.disk.close(file);
    CHECK(rig.after(0s) == Words{"CLOSE_WRITE e/a"});
  }
}

TEST_CASE("without a lease, a change says whether it is a guess") {
  WatchOptions options = Rig::everything();
  options.filter = std::make_shared<Filter>(FilterRules{.ignore_temp = true});
  Rig rig(options);
  rig.kernel->grants_leases = false;
  rig.start_quietly();
  const auto is_guess = [&] {
    rig.run_for(2s);
    REQUIRE(rig.events.size() == 1);
    return std::exchange(rig.events, {})[0].is_guess;
  };

  SUBCASE("a close is proof") {
    rig.disk.put("/w/in/a");
    CHECK(!is_guess());
  }
  SUBCASE("so is a close under a name that is not selected, two renames before") {
    rig.disk.put("/w/in/a.part");
    rig.disk.change_mode("/w/in/a.part");
    rig.disk.rename("/w/in/a.part", "/w/in/a.tmp");
    rig.disk.rename("/w/in/a.tmp", "/w/in/a");
    CHECK(!is_guess());
    CHECK(rig.status_lines.empty());
  }
  SUBCASE("but not if it has been written since") {
    rig.disk.put("/w/in/a.part");
    rig.disk.open("/w/in/a.part");
    rig.disk.rename("/w/in/a.part", "/w/in/a");
    CHECK(is_guess());
  }
  SUBCASE("a rename from elsewhere is a guess, and the first is mentioned") {
    for (const std::string name : {"a", "b"}) {
      rig.disk.put("/w/" + name);
      rig.disk.rename("/w/" + name, "/w/in/" + name);
      CHECK(is_guess());
    }
    CHECK(rig.status_lines.size() == 1);
  }
  SUBCASE("unless a lease is granted") {
    rig.kernel->grants_leases = true;
    rig.disk.put("/w/a");
    rig.disk.rename("/w/a", "/w/in/a");
    CHECK(!is_guess());
  }
}

TEST_CASE("an mtime that is set is told from a write, with no lease") {
  WatchOptions options = Rig::everything();
  options.keeps_state = true;
  Rig rig(options);
  rig.kernel->grants_leases = false;
  rig.start_quietly();
  rig.disk.put("/w/in/a");
  CHECK(rig.after(100ms) == Words{"CLOSE_WRITE a"});

  SUBCASE("it only retimes the file") {
    for (const Duration offset : {Duration(-24h), Duration(-5s), Duration(3s)}) {
      rig.disk.set_mtime("/w/in/a", rig.disk.now + offset);
      CHECK(rig.after(100ms).empty());
      CHECK(!rig.watcher.feedback().holds("/w/in/a"));
      REQUIRE(rig.unreported.size() == 1);
      CHECK((std::exchange(rig.unreported, {})[0].outcome == Receipt::Outcome::Retimed));
    }
  }
  SUBCASE("it does not hold up a rename") {
    rig.disk.set_mtime("/w/in/a", rig.disk.now - 5s);
    rig.disk.rename("/w/in/a", "/w/in/b");
    CHECK(rig.after(100ms) == Words{"MOVED_FROM a", "MOVED_TO b"});
  }
  SUBCASE("a write of the same size still waits for its close") {
    rig.disk.write(rig.disk.open("/w/in/a"), 1);
    rig.disk.rename("/w/in/a", "/w/in/b");
    CHECK(rig.after(1min) == Words{"MOVED_FROM a"});
  }
  SUBCASE("and so does one whose writer sets the mtime while it is at work") {
    rig.disk.write(rig.disk.open("/w/in/a"), 2);
    rig.disk.set_mtime("/w/in/a", rig.disk.now - 24h);
    CHECK(rig.after(1min).empty());
    CHECK(rig.watcher.feedback().holds("/w/in/a"));
  }
}

TEST_CASE("--settle counts from the ctime") {
  WatchOptions options = Rig::everything();
  options.settle = 1min;
  SUBCASE("watched") {}
  SUBCASE("with no leases") {
    options.use_leases = false;
  }
  SUBCASE("polled") {
    options.poll = PollMode::Always;
  }
  Rig rig(options);
  rig.disk.put("/w/in/old");
  rig.disk.set_times("/w/in/old", rig.disk.now - 48h);
  rig.sleep(2min);
  rig.disk.put("/w/in/young");
  rig.disk.set_times("/w/in/young", WallTime{});
  rig.start();
  CHECK(rig.after(30s) == Words{"EXISTING old"});
  rig.disk.put("/w/in/young");
  rig.disk.set_times("/w/in/young", WallTime{});
  CHECK(rig.after(59s).empty());
  CHECK(rig.after(6s).size() == 1);
}

TEST_CASE("on whole-second mtimes, the quiet second starts when the second ends") {
  Rig rig;
  rig.kernel->grants_leases = false;
  rig.disk.file_system.mtimes = FileSystem::Mtimes::Seconds;
  rig.sleep(990ms);
  rig.disk.put("/w/in/a");
  rig.sleep(20ms);
  rig.start();
  CHECK(rig.after(900ms).empty());
  CHECK(rig.after(200ms) == Words{"EXISTING a"});
}

TEST_CASE("on whole-second mtimes, a poll reports no version that a rewrite could look like") {
  WatchOptions options = Rig::everything();
  options.poll = PollMode::Always;
  options.poll_interval = 100ms;
  Rig rig(options);
  rig.disk.file_system.mtimes = FileSystem::Mtimes::Seconds;
  rig.start_quietly();
  SUBCASE("of a file") {
    rig.disk.put("/w/in/a");
    CHECK(rig.after(900ms).empty());
    rig.disk.put("/w/in/a");
    CHECK(rig.after(300ms) == Words{"EXISTING a"});
  }
  SUBCASE("nor a symlink that its like could replace") {
    rig.disk.link("/w/in/a", FileType::Symlink);
    const WallTime mtime = rig.disk.find("/w/in/a")->mtime;
    CHECK(rig.after(mtime + 1s - rig.disk.now).empty());
    CHECK(rig.after(1s) == Words{"EXISTING a"});
  }
}

TEST_CASE("catching up gives files their second, and names those that need more") {
  Rig rig;
  rig.kernel->grants_leases = false;
  rig.start_quietly();
  rig.disk.make_directory("/w/d");
  rig.disk.put("/w/d/a");
  rig.disk.rename("/w/d", "/w/in/d");
  rig.disk.write(rig.disk.open("/w/in/open"), 1);
  rig.watcher.catch_up(false);
  CHECK(rig.after(900ms).empty());
  CHECK(!rig.watcher.caught_up());
  CHECK(rig.watcher.feedback().holds("/w/in/d"));
  CHECK(rig.after(200ms) == Words{"MOVED_TO d/a"});
  CHECK(rig.watcher.caught_up());
  CHECK(!rig.watcher.feedback().holds("/w/in/d"));
  const std::vector<Obstacle> held = rig.watcher.holds().obstacles(3);
  REQUIRE(held.size() == 1);
  CHECK(held[0].subject == "/w/in/open");
  CHECK(mentions(held[0].reason, "not been closed"));
}

TEST_CASE("a failed file is reported again when its mode changes, and only then") {
  WatchOptions options = Rig::everything();
  bool comes_first = false;
  size_t queue_limit = 100;
  SUBCASE("watched") {}
  SUBCASE("polled") {
    options.poll = PollMode::Always;
  }
  SUBCASE("in a gap") {
    queue_limit = 0;
  }
  SUBCASE("before the failure is known") {
    comes_first = true;
  }
  Rig rig(options);
  rig.disk.put("/w/in/a");
  rig.start();
  rig.run_for(5s);
  Change failed = std::exchange(rig.events, {}).at(0);
  failed.access = rig.disk.find("/w/in/a")->info().access();
  rig.disk.queue_limit = queue_limit;
  if (!comes_first) {
    rig.watcher.feedback().renew(failed);
    rig.disk.change_mode("/w/in/a", failed.access->permissions);
    CHECK(rig.after(10s).empty());
  }
  rig.disk.change_mode("/w/in/a", 0666);
  rig.run_for(10s);
  if (comes_first) rig.watcher.feedback().renew(failed);
  rig.run_for(1s);
  CHECK(name_of(rig.events.at(0).novelty) == "new");
  CHECK(rig.take() == Words{"EXISTING a"});
  rig.disk.change_mode("/w/in/a", 0600);
  CHECK(rig.after(10s).empty());
}

TEST_CASE("for --new-only, a name is new once its command has deleted the file, in a gap too") {
  WatchOptions options = Rig::everything();
  options.new_only = true;
  Rig rig(options);
  rig.disk.put("/w/in/a");
  rig.start();
  rig.run_for(1s);
  rig.disk.queue_limit = 0;
  rig.disk.remove_all("/w/in/a");
  rig.watcher.feedback().forget(std::exchange(rig.events, {}).at(0));
  rig.disk.put("/w/in/a");
  CHECK(rig.after(1s) == Words{"EXISTING a"});
}

TEST_CASE("for --new-only, a polled file that replaces a known one is not held for ever") {
  WatchOptions options = Rig::everything();
  options.new_only = true;
  options.poll = PollMode::Always;
  Rig rig(options);
  rig.disk.put("/w/in/a");
  rig.start();
  CHECK(rig.after(10s) == Words{"EXISTING a"});
  rig.disk.remove_all("/w/in/a");
  rig.disk.put("/w/in/a", 2);
  CHECK(rig.after(10s).empty());
  CHECK(rig.watcher.statistics().held_files == 0);
}

TEST_CASE("a file that is written at every turn starves no other") {
  Rig rig;
  rig.start_quietly();
  const FakeDisk::Handle log = rig.disk.open("/w/in/log");
  rig.kernel->interfere = [&] {
    rig.disk.write(log, log->size + 1);
    rig.disk.put("/w/in/rewritten");
  };
  rig.disk.make_directory("/w/in/d");
  rig.disk.put("/w/in/d/scanned");
  rig.disk.link("/w/in/linked", FileType::File);
  rig.disk.put("/w/in/closed");
  for (int turn = 0; turn < 20; ++turn) {
    rig.turn();
    rig.sleep(10ms);
  }
  Words others = rig.take();
  std::erase(others, "CLOSE_WRITE rewritten");
  std::ranges::sort(others);
  CHECK(others == Words{"CLOSE_WRITE closed", "EXISTING d/scanned", "EXISTING linked"});
}

}  // namespace dirwatch::test
