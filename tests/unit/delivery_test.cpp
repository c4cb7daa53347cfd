#include <utility>

#include "checks.h"
#include "delivery_rig.h"
#include "model/own_names.h"

namespace dirwatch::test {
namespace {

/// A dirwatch on /w/in whose command notes what it is given, and then does as `behave` says.
struct HotFolder {
  HotFolder() {
    for (const char* path : {"/w", "/w/in", "/far"}) disk.make_directory(path);
    options.exec = {"/bin/true"};
    dirwatch.command = [this](const sys::Launch& launch, const int& /*signal*/) {
      std::string names = launch.input >= 0 ? dirwatch.files->text_of(launch.input) : "";
      if (launch.input < 0) names = launch.arguments.back() + '\n';
      std::string run;
      for (const auto line : sys::split(names, '\n')) run += sys::base_name(line);
      runs.push_back(run);
      times.push_back(disk.now);
      return behave(run);
    };
    dirwatch.on_start = [this](FakeFiles& files) {
      files.interfere = [this](std::string_view call) { return interfere(call); };
    };
  }

  static sys::Exit exits(int status) {
    return {.status = status, .problem = status == 0 ? "" : "it has failed"};
  }

  void use_batches() { options.exec_batch = std::exchange(options.exec, {}); }

  /// Starts, or starts again, with these files finished in that order.
  void start(const Words& names = {}) {
    dirwatch.stop();
    for (const std::string& name : names) {
      disk.put("/w/in/" + name);
      disk.now += 10ms;
    }
    disk.now += 2s;
    dirwatch.start();
  }

  void pass(Duration duration) {
    const Instant end = dirwatch.now() + duration;
    while (dirwatch.now() < end) {
      if (dirwatch.turn()) continue;
      disk.now += std::min(dirwatch.next_step(), end) - dirwatch.now();
    }
  }

  Words names_in(const std::string& directory) const {
    Words names;
    for (const auto& [name, node] : disk.find(directory)->children) {
      names.push_back(is_partial_name(name) ? "(hidden)" : name);
    }
    return names;
  }

  std::shared_ptr<FakeKernel> kernel = std::make_shared<FakeKernel>();
  FakeDisk& disk = kernel->disk;
  FakeFiles::Locks locks;
  CapturedLog log;
  Dirwatch dirwatch{kernel, locks, Dirwatch::config_for({"/w/in"}, true)};
  DeliveryOptions& options = dirwatch.config.delivery;
  std::function<sys::Exit(const std::string&)> behave = [](auto&) { return exits(0); };
  std::function<int(std::string_view)> interfere = [](auto) { return 0; };
  Words runs;
  std::vector<WallTime> times;
};

TEST_CASE_FIXTURE(HotFolder, "a retry waits twice as long each time, and holds up no other file") {
  options.retries = 2;
  options.move_failed = "/w/failed";
  behave = [](const std::string& name) { return exits(name == "a" ? 1 : 0); };
  start({"a", "b"});
  pass(1min);
  REQUIRE(runs == Words{"a", "b", "a", "a"});
  CHECK(times[2] - times[0] == 1s);
  CHECK(times[3] - times[2] == 2s);
  CHECK(names_in("/w/failed") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "a single scan gives a dirwatch that is being killed time to let go") {
  options.delete_done = options.scan_only = dirwatch.config.watch.scan_only = true;
  disk.put("/w/in/.dirwatch-claim-all.part", 0);
  const FakeDisk::Handle file = disk.find("/w/in/.dirwatch-claim-all.part");
  locks = {{file, -1, {0, 1}, true}, {file, -1, {1, INT32_MAX}, false}};
  start({"a"});
  SUBCASE("it dies") {
    pass(100ms);
    locks.clear();
    pass(1s);
    CHECK(runs == Words{"a"});
  }
  SUBCASE("it lives") {
    pass(1s);
    CHECK(runs.empty());
  }
  CHECK(dirwatch.outcome.has_value());
}

TEST_CASE_FIXTURE(HotFolder, "not now is tried again a minute apart at most, and never fails") {
  options.retry_on = {75};
  options.move_failed = "/w/failed";
  behave = [](auto&) { return exits(75); };
  start({"a"});
  pass(1h);
  REQUIRE(runs.size() > 60);
  CHECK(times.back() - times[times.size() - 2] == 1min);
  CHECK(names_in("/w/in") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "a batch is tried again without the files that came meanwhile") {
  use_batches();
  options.retries = 1;
  behave = [&](auto&) {
    if (runs.size() == 1) disk.put("/w/in/c");
    return exits(runs.size() == 1 ? 1 : 0);
  };
  start({"a", "b"});
  pass(1min);
  CHECK(runs == Words{"ab", "ab", "c"});
}

TEST_CASE_FIXTURE(HotFolder, "a file that takes the name during the command is a new arrival") {
  options.delete_done = true;
  SUBCASE("-x") {}
  SUBCASE("-X") {
    use_batches();
  }
  behave = [&](auto&) {
    if (runs.size() == 1) {
      disk.put("/w/next", 2);
      disk.rename("/w/next", "/w/in/a");
    }
    return exits(0);
  };
  start({"a"});
  pass(1min);
  CHECK(runs == Words{"a", "a"});
  CHECK(names_in("/w/in").empty());
}

TEST_CASE_FIXTURE(HotFolder, "so is one that takes it between the last look and the deletion") {
  options.delete_done = true;
  interfere = [&, is_first = true](std::string_view call) mutable {
    if (call == "rename" && std::exchange(is_first, false)) {
      disk.put("/w/next", 2);
      disk.rename("/w/next", "/w/in/a");
    }
    return 0;
  };
  start({"a"});
  pass(1min);
  CHECK(runs == Words{"a", "a"});
  CHECK(names_in("/w/in").empty());
}

TEST_CASE_FIXTURE(HotFolder, "a command that sets its file's mtime or mode is run once") {
  options.move_done = "/w/done";
  behave = [&](auto&) {
    disk.set_mtime("/w/in/a", disk.now - 1h);
    disk.change_mode("/w/in/a", 0600);
    return exits(0);
  };
  start({"a"});
  pass(1min);
  CHECK(runs == Words{"a"});
  CHECK(names_in("/w/done") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "if only the move has failed, the next start does only that") {
  options.move_done = "/w/done";
  interfere = [](std::string_view call) { return call == "rename" ? EACCES : 0; };
  start({"a"});
  pass(1h);
  REQUIRE(names_in("/w/in") == Words{"a"});
  interfere = [](auto) { return 0; };
  start();
  pass(1min);
  CHECK(runs == Words{"a"});
  CHECK(names_in("/w/done") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "a move that fails is tried again, a minute apart at most") {
  options.move_done = "/w/done";
  interfere = [](std::string_view call) { return call == "rename" ? ENOSPC : 0; };
  start({"a"});
  pass(10h);
  REQUIRE(names_in("/w/in") == Words{"(hidden)", "a"});
  interfere = [](auto) { return 0; };
  pass(61s);
  CHECK(runs == Words{"a"});
  CHECK(names_in("/w/done") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "a shortage costs no attempt, and sends nothing to --move-failed") {
  options.move_done = "/w/done";
  options.move_failed = "/w/failed";
  behave = [&](auto&) { return runs.size() < 100 ? sys::Exit{.start_error = EAGAIN} : exits(0); };
  start({"a"});
  pass(1min);
  CHECK(names_in("/w/done") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "a file that is written during each of its runs starves no other") {
  behave = [&](const std::string& name) {
    if (name == "a" && runs.size() < 5) disk.put("/w/in/a", runs.size() + 1);
    for (const WallTime end = disk.now + 50ms; disk.now < end; disk.now += 10ms) {
      while (dirwatch.turn(false)) {
      }
    }
    return exits(0);
  };
  start({"a", "b", "c"});
  pass(1min);
  CHECK(runs == Words{"a", "b", "c", "a", "a"});
}

TEST_CASE_FIXTURE(HotFolder, "a guess keeps its inode for a quiet hour") {
  kernel->grants_leases = false;
  options.move_done = "/far/done";
  const FakeDisk::Handle upload = disk.open("/w/in/a");
  disk.write(upload, 1);
  start();
  pass(59min);
  REQUIRE(names_in("/far/done") == Words{"a"});
  REQUIRE(names_in("/w/in") == Words{"(hidden)", "(hidden)"});  // The file and its seal.

  SUBCASE("and is then deleted") {
    pass(2min);
    CHECK(runs == Words{"a"});
  }
  SUBCASE("and is delivered again if it grows") {
    disk.write(upload, 2);
    disk.close(upload);
    pass(62min);
    CHECK(runs == Words{"a", "a"});
    CHECK(names_in("/far/done") == Words{"a", "a.1"});
    CHECK(mentions(log.take(), "went on growing"));
  }
  CHECK(names_in("/w/in").empty());
}

TEST_CASE_FIXTURE(HotFolder, "every change in a folder starts its quiet time again") {
  options.sets.folders = dirwatch.config.watch.keeps_state = true;
  disk.make_directory("/w/in/run");
  start();
  for (const char* name : {"a", "b", "c"}) {
    disk.put(sys::join("/w/in/run", name));
    pass(4s);
  }
  disk.remove_all("/w/in/run/a");
  const WallTime changed = disk.now;
  pass(1min);
  REQUIRE(runs == Words{"run"});
  CHECK(times[0] - changed >= 4990ms);
  CHECK(times[0] - changed < 6s);
}

TEST_CASE_FIXTURE(HotFolder, "a later version of a file whose move has failed is run") {
  options.move_done = "/w/done";
  interfere = [](std::string_view call) { return call == "rename" ? EACCES : 0; };
  start({"a"});
  pass(10s);
  behave = [](auto&) { return sys::Exit{.start_error = ENOENT}; };
  disk.put("/w/in/a", 2);
  pass(10s);
  interfere = [](auto) { return 0; };
  behave = [](auto&) { return exits(0); };
  runs.clear();
  start();
  pass(10s);
  CHECK(runs == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder,
                  "a seal goes with its file, whenever it is looked at during the move") {
  options.move_done = "/w/done";
  bool is_rewritten = false;
  SUBCASE("if that is the version which it is for") {}
  SUBCASE("or a later one") {
    is_rewritten = true;
  }
  for (int moment = 0; moment < 60; ++moment) {
    CAPTURE(moment);
    const std::string name = sys::formatted("f{}", moment);
    interfere = [&](std::string_view call) { return call == "rename" ? EIO : 0; };
    start({name});
    pass(5s);
    REQUIRE(names_in("/w/in") == Words{"(hidden)", name});
    // The event loop and its other jobs go on in the middle of one job.
    interfere = [&, calls = 0](std::string_view) mutable {
      if (calls++ == moment) {
        while (dirwatch.turn()) continue;
      }
      return 0;
    };
    start(is_rewritten ? Words{name} : Words{});
    pass(5s);
    REQUIRE(names_in("/w/in").empty());
  }
}

TEST_CASE_FIXTURE(HotFolder,
                  "a directory that a crash has left under a file's private name is back") {
  options.move_done = "/w/done";
  interfere = [&](std::string_view call) {
    if (call == "rename" && runs.size() == 1) {
      disk.remove_all("/w/in/a");
      disk.make_directory("/w/in/a");
      disk.put("/w/in/a/b");
    } else if (!runs.empty() && !disk.find("/w/in/a")) {
      dirwatch.kill();
    }
    return 0;
  };
  start({"a"});
  pass(5s);
  REQUIRE(!disk.find("/w/in/a"));
  interfere = [](auto) { return 0; };
  start();
  pass(5s);
  CHECK(runs == Words{"a", "b"});
  CHECK(names_in("/w/in") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "a retry that finds the next file under a removed name runs it once") {
  dirwatch.config.watch.poll = PollMode::Always;
  dirwatch.config.watch.poll_interval = 10s;
  options.retries = 1;
  behave = [&](auto&) {
    if (runs.size() > 1) return exits(0);
    disk.remove_all("/w/in/a");
    pass(12s);
    disk.put("/w/in/a", 2);
    return exits(1);
  };
  start({"a"});
  pass(2min);
  CHECK(runs == Words{"a", "a"});
}

TEST_CASE_FIXTURE(HotFolder, "wherever a crash cuts a move, a file and its companion stay a pair") {
  options.sets.with = {"{}.sum"};
  SUBCASE("on one file system") {
    options.move_done = "/w/done";
  }
  SUBCASE("across two") {
    options.move_done = "/far/done";
  }
  bool has_crashed = true;
  for (int cut = 1; has_crashed; ++cut) {
    CAPTURE(cut);
    has_crashed = false;
    interfere = [&, calls = 0](std::string_view call) mutable {
      if ((call == "rename" || call == "unlink") && ++calls == cut) {
        has_crashed = true;
        dirwatch.kill();
      }
      return 0;
    };
    const std::string name = sys::formatted("f{}.csv", cut);
    start({name, name + ".sum"});
    pass(10s);
    interfere = [](auto) { return 0; };
    start();
    pass(10s);
    CHECK(names_in("/w/in").empty());
    CHECK(disk.find(sys::join(options.move_done, name)));
    CHECK(disk.find(sys::join(options.move_done, name + ".sum")));
    CHECK(names_in(options.move_done).size() == 2U * static_cast<size_t>(cut));
  }
}

TEST_CASE_FIXTURE(HotFolder,
                  "a hidden marker that was written again does not come back as a file") {
  options.sets.with = {"{//}/_SUCCESS"};
  options.move_done = "/w/done";
  disk.put("/w/in/.dirwatch-with-7-0-0-1-_SUCCESS.part");
  SUBCASE("alone") {}
  SUBCASE("with its file") {
    disk.put("/w/in/.dirwatch-taken-7-0-0-0-a.part");
  }
  start({"_SUCCESS"});
  pass(1min);
  CHECK(std::ranges::count(runs, "_SUCCESS.1") == 0);
  CHECK(names_in("/w/in") == Words{"_SUCCESS"});
}

TEST_CASE_FIXTURE(HotFolder, "a FIFO that was hidden in the place of a file gets its name back") {
  options.delete_done = true;
  disk.link("/w/in/.dirwatch-taken-7-0-0-0-a.part", FileType::Other);
  start();
  pass(5s);
  CHECK(runs.empty());
  CHECK(names_in("/w/in") == Words{"a"});
}

TEST_CASE_FIXTURE(HotFolder, "a chmod does not run a file again whose trouble has passed") {
  options.output_dir = "/w/out";
  behave = [&](auto&) {
    interfere = [&](auto) { return runs.size() == 1 && disk.now < times.front() + 1ms ? EIO : 0; };
    return exits(0);
  };
  start({"a"});
  pass(1min);
  REQUIRE(runs.size() == 2);
  disk.change_mode("/w/in/a", 0600);
  pass(1min);
  CHECK(runs.size() == 2);
}

TEST_CASE_FIXTURE(HotFolder, "a marker that is sent again during a move waits for its new file") {
  options.exec.clear();
  options.sets.with = {"{//}/_SUCCESS"};
  options.output_dir = "/w/out";
  options.delete_done = true;
  interfere = [&, is_first = true](auto) mutable {
    if (!disk.find("/w/in/a") && std::exchange(is_first, false)) {
      disk.put("/w/in/a", 2);
      disk.now += 1s;
      disk.put("/w/in/_SUCCESS");
    }
    if (disk.find("/w/out/_SUCCESS")) REQUIRE(disk.find("/w/out/a.1"));
    return 0;
  };
  start({"a", "_SUCCESS"});
  pass(1min);
  CHECK(names_in("/w/out") == Words{"_SUCCESS", "a", "a.1"});
}

TEST_CASE_FIXTURE(HotFolder, "a checksum that comes as a move fails is read, whatever else fails") {
  options.sets.with = {"{}.sum"};
  options.delete_done = true;
  for (int second = 1; second <= 30; ++second) {
    CAPTURE(second);
    const std::string name = sys::formatted("f{}", second);
    interfere = [&, calls = -1](std::string_view call) mutable {
      if (calls >= 0) return ++calls == second ? EIO : 0;
      if (call != "rename") return 0;
      disk.now += 1s;
      disk.put("/w/in/" + name + ".sum", 2);
      disk.now += 1s;
      calls = 0;
      return EIO;
    };
    start({name, name + ".sum"});
    pass(1min);
    interfere = [](auto) { return 0; };
    CHECK(std::ranges::count(runs, name) == 2);
  }
}

TEST_CASE_FIXTURE(HotFolder, "a file that was away during its command is run again") {
  options.delete_done = true;
  behave = [&](auto&) {
    if (runs.size() == 1) {
      disk.rename("/w/in/a", "/w/a");
      disk.rename("/w/a", "/w/in/a");
    }
    return exits(0);
  };
  start({"a"});
  pass(1min);
  CHECK(runs == Words{"a", "a"});
  CHECK(names_in("/w/in").empty());
}

TEST_CASE_FIXTURE(HotFolder, "of two checksums that were left hidden, the later gets the name") {
  options.sets.with = {"{}.sum"};
  options.delete_done = true;
  disk.put("/w/in/.dirwatch-with-7-0-0-1-a.sum.part", 1);
  disk.put("/w/in/.dirwatch-with-8-0-0-1-a.sum.part", 2);
  start();
  pass(5s);
  REQUIRE(names_in("/w/in") == Words{"a.1.sum", "a.sum"});
  CHECK(disk.find("/w/in/a.sum")->size == 2);
}

}  // namespace
}  // namespace dirwatch::test
