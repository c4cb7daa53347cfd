// The kinds of fault that the watcher's model has found, each written out by itself.

#include <algorithm>
#include <utility>

#include "checks.h"
#include "rig.h"

namespace dirwatch::test {
namespace {

WatchOptions with_renames_and_state() {
  WatchOptions options = Rig::everything();
  options.tracks_renames = options.keeps_state = true;
  return options;
}

/// More than any of these stories has calls to the kernel.
constexpr int kMoments = 120;

/// Runs the watcher, and has `action` happen just before one of its calls to the kernel.
void run_with(Rig& rig, int moment, const std::function<void()>& action) {
  rig.kernel->interfere = [&] {
    if (moment-- == 0) action();
  };
  rig.run_for(3s);
  rig.kernel->interfere = [] {};
}

void lose_events(Rig& rig, const std::function<void()>& action) {
  const size_t limit = std::exchange(rig.disk.queue_limit, 0);
  action();
  rig.disk.queue_limit = limit;
}

std::ptrdiff_t events_for(const Rig& rig, std::string_view path) {
  return std::ranges::count(rig.events, path, &Change::path);
}

}  // namespace

TEST_CASE("a file that takes the name, inode, size and mtime of a symlink is reported") {
  Rig rig;
  rig.disk.link("/w/in/a", FileType::Symlink);
  const FakeDisk::Node link = *rig.disk.find("/w/in/a");
  rig.start_quietly();
  lose_events(rig, [&] {
    rig.disk.remove_all("/w/in/a");
    rig.disk.link("/w/in/a", FileType::File);
  });
  const FakeDisk::Handle file = rig.disk.find("/w/in/a");
  file->birth = link.birth;
  file->mtime = link.mtime;
  REQUIRE(file->inode == link.inode);
  CHECK(rig.after(1s) == Words{"EXISTING a"});
}

TEST_CASE("a close below a directory that lacks its watch is not taken for another file's") {
  for (int moment = 0; moment < kMoments; ++moment) {
    Rig rig;
    for (const char* path : {"/w/in/c", "/w/in/c/d", "/w/in/c/d/e", "/w/d", "/w/d/e"})
      rig.disk.make_directory(path);
    rig.disk.watch_limit = 2;
    rig.start();
    run_with(rig, moment, [&] { rig.disk.watch_limit = 3; });
    rig.disk.open("/w/d/e/a");
    rig.disk.exchange("/w/d", "/w/in/c/d");
    rig.disk.put("/w/d/e/a");
    CHECK(rig.after(5s).empty());
  }
}

TEST_CASE("a PATH's file is removed by an exchange with a directory, whatever follows") {
  Rig first;
  Rig rig(with_renames_and_state(), first, {"/w/in/a"});
  rig.disk.put("/w/in/a");
  rig.disk.make_directory("/w/d");
  rig.start_quietly();
  rig.disk.exchange("/w/d", "/w/in/a");
  rig.disk.remove_all("/w/in");
  CHECK(rig.after(1s) == Words{"DELETED a"});
}

TEST_CASE("with nested PATHs, a file that was not yet reported is no origin of a rename") {
  Rig first;
  Rig rig(with_renames_and_state(), first, {"/w/in/a", "/w/in"});
  rig.kernel->grants_leases = false;
  rig.disk.make_directory("/w/in/a");
  rig.start_quietly();
  rig.disk.remove_all("/w/in/a");
  rig.after(1s);
  // The outer PATH sees the file arrive. The inner one expects a directory, so it scans and waits.
  rig.disk.put("/w/a");
  rig.disk.rename("/w/a", "/w/in/a");
  REQUIRE(rig.after(100ms).empty());
  SUBCASE("when the rename is seen") {
    rig.disk.rename("/w/in/a", "/w/in/b");
  }
  SUBCASE("when a scan finds another file in its place") {
    lose_events(rig, [&] {
      rig.disk.rename("/w/in/a", "/w/in/b");
      rig.disk.put("/w/in/a", 2);
    });
  }
  rig.run_for(3s);
  REQUIRE(events_for(rig, "/w/in/b") == 1);
  CHECK(std::ranges::find(rig.events, "/w/in/b", &Change::path)->from == "");
}

TEST_CASE("a rewrite to the same size is not taken for a new mtime because a chmod follows it") {
  Rig rig(with_renames_and_state());
  rig.kernel->grants_leases = false;
  rig.disk.put("/w/in/a");
  rig.start();
  rig.run_for(2s);
  rig.disk.write(rig.disk.open("/w/in/a"), 1);
  rig.sleep(40ms);
  rig.disk.change_mode("/w/in/a");
  rig.run_for(1s);
  CHECK(rig.unreported.empty());
  CHECK(rig.watcher.feedback().holds("/w/in/a"));
}

TEST_CASE("a file leaves the state only with an event, though a directory had its name between") {
  for (int moment = 0; moment < kMoments; ++moment) {
    CAPTURE(moment);
    Rig first;
    first.disk.put("/w/in/a");
    first.start_quietly();
    first.disk.remove_all("/w/in/a");
    first.disk.make_directory("/w/in/a");
    Rig rig(with_renames_and_state(), first, {Rig::kPath});
    rig.start();
    run_with(rig, moment, [&] {
      rig.disk.remove_all("/w/in/a");
      rig.disk.open("/w/in/a");
    });
    CHECK(rig.state.contains("/w/in/a") !=
          (std::ranges::count(rig.events, FileType::File, &Change::type) > 0));
  }
}

TEST_CASE("a directory that has left in a gap lends its name to no event") {
  for (int moment = 0; moment < kMoments; ++moment) {
    CAPTURE(moment);
    for (const bool has_sibling : {false, true}) {
      CAPTURE(has_sibling);
      Rig rig;
      rig.disk.make_directory("/w/in/b");
      if (has_sibling) rig.disk.make_directory("/w/in/a");
      rig.start_quietly();
      // Its name goes to a directory that the watcher knows by another, or to a file.
      lose_events(rig, [&] {
        if (has_sibling) return rig.disk.exchange("/w/in/a", "/w/in/b");
        rig.disk.rename("/w/in/b", "/w/away");
        rig.disk.put("/w/in/b");
      });
      run_with(rig, moment, [&] {
        rig.disk.put(has_sibling ? "/w/in/a/f" : "/w/away/f");
        lose_events(rig, [&] {
          rig.disk.remove_all("/w/in/b");
          rig.disk.make_directory("/w/in/b");
        });
      });
      CHECK(events_for(rig, "/w/in/b/f") == 0);
    }
  }
}

TEST_CASE("a directory that becomes an inner PATH in a gap does not bring its old events along") {
  Rig first;
  first.disk.make_directory("/w/in/b");
  Rig rig(Rig::everything(), first, {"/w/in/a", "/w/in"});
  rig.disk.make_directory("/w/in/a");
  rig.start_quietly();
  rig.disk.remove_all("/w/in/a");
  rig.disk.put("/w/in/b/f");
  lose_events(rig, [&] { rig.disk.rename("/w/in/b", "/w/in/a"); });
  rig.run_for(3s);
  REQUIRE(events_for(rig, "/w/in/a/f") == 1);
  CHECK(name_of(std::ranges::find(rig.events, "/w/in/a/f", &Change::path)->kind) == "EXISTING");
}

TEST_CASE("an inner PATH that turns from a file into a directory is removed before it arrives") {
  WatchOptions options = Rig::everything();
  options.directories = true;
  Rig first;
  Rig rig(options, first, {"/w/in/a", "/w/in"});
  rig.disk.put("/w/in/a");
  rig.disk.make_directory("/w/other");
  rig.start_quietly();
  rig.disk.exchange("/w/other", "/w/in/a");
  rig.run_for(3s);
  REQUIRE(rig.events.size() == 2);
  CHECK(kRemoved.has(rig.events[0].kind));
  CHECK(rig.events[1].type == FileType::Directory);
}

TEST_CASE("what a former PATH got while it was away is not reported again where it comes back") {
  for (int moment = 0; moment < kMoments; ++moment) {
    CAPTURE(moment);
    Rig first;
    Rig rig(Rig::everything(), first, {"/w/in", "/w/in/a"});
    rig.disk.make_directory("/w/in/a");
    rig.start_quietly();
    rig.disk.rename("/w/in", "/w/away");
    rig.disk.remove_all("/w/away/a");
    rig.disk.make_directory("/w/in");
    run_with(rig, moment, [&] {
      rig.disk.put("/w/away/f");
      rig.disk.put("/w/away/f");
      rig.disk.rename("/w/away", "/w/in/back");
    });
    CHECK(events_for(rig, "/w/in/back/f") == (rig.disk.find("/w/away") ? 0 : 1));
  }
}

}  // namespace dirwatch::test
