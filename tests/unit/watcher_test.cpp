#include "checks.h"
#include "rig.h"

namespace dirwatch::test {

TEST_CASE("a scan goes by whole seconds of mtime, and then by the bytes of the path") {
  Rig rig;
  rig.disk.make_directory("/w/in/a");
  const WallTime old = rig.disk.now - 48h;
  for (const auto& [name, age] : std::map<std::string, Duration>{
           {"z", 0ms}, {"a0", 1100ms}, {"a/x", 1500ms}, {"a.", 1900ms}, {"A", 2s}}) {
    rig.disk.put("/w/in/" + name);
    rig.disk.set_mtime("/w/in/" + name, old + age);
  }
  rig.start();
  CHECK(rig.after(1s) ==
        Words{"EXISTING z", "EXISTING a.", "EXISTING a/x", "EXISTING a0", "EXISTING A"});
}

TEST_CASE("rewrites within one tick of the clock are each reported") {
  Rig rig;
  rig.start_quietly();
  for (int i = 0; i < 3; ++i) rig.disk.put("/w/in/a");
  CHECK(rig.after(1s) == Words(3, "CLOSE_WRITE a"));
}

TEST_CASE("a rewrite that is lost in a gap is found, though it keeps the size") {
  Rig rig;
  rig.disk.put("/w/in/a");
  rig.start_quietly();
  rig.disk.queue_limit = 0;
  rig.disk.put("/w/in/a");
  CHECK(rig.after(1s) == Words{"EXISTING a"});
  CHECK(mentions(rig.warnings.at(0), "overflowed"));
}

TEST_CASE("a new file with the old one's inode, size and mtime is told apart by its birth") {
  Rig rig;
  rig.disk.put("/w/in/a");
  const sys::FileInfo before = rig.disk.find("/w/in/a")->info();
  rig.start_quietly();
  rig.disk.queue_limit = 0;
  rig.disk.remove_all("/w/in/a");
  rig.disk.put("/w/in/a");
  rig.disk.set_mtime("/w/in/a", before.mtime);
  REQUIRE(rig.disk.find("/w/in/a")->inode == before.inode);
  CHECK(rig.after(1s) == Words{"EXISTING a"});
}

TEST_CASE("an mtime that is set after the close is no change, after a gap either") {
  Rig rig;
  rig.start_quietly();
  rig.disk.put("/w/in/a");
  CHECK(rig.after(1ms) == Words{"CLOSE_WRITE a"});
  rig.disk.set_mtime("/w/in/a", rig.disk.now - 24h);
  CHECK(rig.after(1s).empty());
  rig.disk.queue_limit = 0;
  rig.disk.put("/w/in/b");
  CHECK(rig.after(1s) == Words{"EXISTING b"});
}

TEST_CASE("with a lease, a file is held for as long as it is open") {
  Rig rig;
  const FakeDisk::Handle upload = rig.disk.open("/w/in/a");
  rig.start();
  CHECK(rig.after(2h).empty());
  rig.disk.close(upload);
  CHECK(rig.after(1ms) == Words{"CLOSE_WRITE a"});
}

TEST_CASE("without a lease") {
  Rig rig;
  rig.kernel->grants_leases = false;

  SUBCASE("a scanned file needs one second without change") {
    rig.disk.put("/w/in/a");
    rig.start();
    CHECK(rig.after(900ms).empty());
    CHECK(rig.after(200ms) == Words{"EXISTING a"});
  }
  SUBCASE("a file that is seen being written is held for five silent minutes") {
    rig.start_quietly();
    rig.disk.write(rig.disk.open("/w/in/a"), 1);
    CHECK(rig.after(299s).empty());
    CHECK(rig.after(2s) == Words{"EXISTING a"});
    CHECK(mentions(rig.warnings.at(0), "never closed"));
  }
  SUBCASE("the rename of a directory above a file that is being written does not finish it") {
    rig.disk.make_directory("/w/in/d");
    rig.disk.make_directory("/w/in/d/sub");
    rig.start_quietly();
    const FakeDisk::Handle upload = rig.disk.open("/w/in/d/sub/a");
    rig.disk.write(upload, 1);
    rig.disk.rename("/w/in/d", "/w/in/e");
    CHECK(rig.after(1min).empty());
    rig.disk.rename("/w/in/e", "/w/in/f");
    rig.disk.close(upload);
    CHECK(rig.after(2s) == Words{"CLOSE_WRITE f/sub/a"});
  }
  SUBCASE("a file that is renamed while it is being written waits for its close") {
    rig.start_quietly();
    const FakeDisk::Handle upload = rig.disk.open("/w/in/a");
    rig.disk.write(upload, 1);
    rig.disk.rename("/w/in/a", "/w/in/b");
    CHECK(rig.after(1min).empty());
    rig.disk.close(upload);
    CHECK(rig.after(1ms) == Words{"CLOSE_WRITE b"});
  }
}

TEST_CASE("a file that keeps changing delays no other under --settle") {
  WatchOptions options = Rig::everything();
  options.settle = 1s;
  Rig rig(options);
  rig.start_quietly();
  rig.disk.put("/w/in/calm");
  for (uint64_t size = 1; size < 6; ++size) {
    rig.disk.put("/w/in/busy", size);
    rig.run_for(500ms);
  }
  CHECK(rig.take() == Words{"CLOSE_WRITE calm"});
  CHECK(rig.after(600ms) == Words{"CLOSE_WRITE busy"});
}

TEST_CASE("what is written while a PATH is elsewhere is not reported under its name") {
  Rig rig;
  rig.start_quietly();
  rig.disk.rename("/w/in", "/w/away");
  rig.disk.put("/w/away/a");
  rig.disk.remove_all("/w/away/a");
  rig.disk.rename("/w/away", "/w/in");
  rig.disk.put("/w/in/b");
  CHECK(rig.after(1s) == Words{"EXISTING b"});
}

TEST_CASE("a directory that is polled for want of watches gets one when there is room") {
  Rig rig;
  rig.disk.watch_limit = 2;
  rig.disk.make_directory("/w/in/d");
  rig.start_quietly();
  CHECK(mentions(rig.warnings.at(0), "max_user_watches"));
  rig.disk.put("/w/in/d/a");
  CHECK(rig.after(5s) == Words{"EXISTING d/a"});
  rig.disk.watch_limit = 3;
  rig.run_for(11s);
  rig.disk.put("/w/in/d/b");
  CHECK(rig.after(1ms) == Words{"CLOSE_WRITE d/b"});
}

TEST_CASE("a storm is left in the kernel's queue while delivery has no room") {
  Rig rig;
  rig.start_quietly();
  size_t made = 0;
  const auto storm = [&] {
    for (int i = 0; i < 100; ++i) {
      rig.disk.put("/w/in/" + std::to_string(made++));
      rig.run_for(100us);
    }
  };
  storm();
  rig.is_stalled = true;
  storm();
  CHECK(rig.disk.queue.size() >= 300);  // Three events for each file.
  rig.is_stalled = false;
  CHECK(rig.after(1s).size() == made);
}

TEST_CASE("with nothing happening, the next step is the sync") {
  Rig rig;
  const Instant started(rig.disk.now.time_since_epoch());
  rig.disk.put("/w/in/a");
  rig.start_quietly();
  CHECK((rig.watcher.next_step() == started + 10s));
}

}  // namespace dirwatch::test
