#include "checks.h"
#include "rig.h"

namespace dirwatch::test {
namespace {

constexpr Duration kPoll = 2s;

/// A share of 60 directories that has been polled for a while.
struct Share {
  explicit Share(int files_each, FileSystem::Mtimes mtimes = FileSystem::Mtimes::Fine,
                 bool has_directory_times = true) {
    rig.disk.file_system = {.is_remote = true, .mtimes = mtimes};
    rig.disk.has_directory_times = has_directory_times;
    for (int directory = 0; directory < 60; ++directory) {
      const std::string path = sys::formatted("/w/in/{}", directory);
      rig.disk.make_directory(path);
      for (int file = 0; file < files_each; ++file)
        rig.disk.put(sys::formatted("{}/{}", path, file));
    }
    rig.sleep(2h);
    rig.start(ScanMode::Absorb);
    rig.run_for(2 * kPoll + 1ms);
    rig.kernel->interfere = [this] { ++looks; };
  }

  Words after(int polls) {
    rig.run_for(polls * kPoll);
    return rig.take();
  }

  Rig rig;
  int looks = 0;
};

}  // namespace

TEST_CASE("with few files, every poll looks at each") {
  Share share(16);
  share.rig.disk.put("/w/in/7/3", 2);
  CHECK(share.after(2) == Words{"EXISTING 7/3"});
}

TEST_CASE("an idle poll of many files costs little more than a look at each directory") {
  Share share(20);
  CHECK(share.after(28).empty());
  CHECK(share.looks > 28 * 61);
  CHECK(share.looks < 28 * 61 * 2);
}

TEST_CASE("among many files, a name that comes, goes or is replaced is seen by the next poll") {
  Share share(20);
  FakeDisk& disk = share.rig.disk;
  disk.put("/w/in/1/new");
  disk.remove_all("/w/in/2/0");
  disk.put("/w/draft", 2);
  disk.rename("/w/draft", "/w/in/3/0");
  CHECK(share.after(1) == Words{"DELETED 2/0"});
  CHECK(share.after(1) == Words{"EXISTING 1/new", "EXISTING 3/0"});
}

TEST_CASE("a held file is looked at by every poll") {
  Share share(20);
  for (uint64_t size = 1; size < 6; ++size) {
    share.rig.disk.put("/w/in/1/growing", size);
    CHECK(share.after(1).empty());
  }
  CHECK(share.after(1) == Words{"EXISTING 1/growing"});
}

TEST_CASE("a rewrite in place is reported within 30 polls, in any directory") {
  Share share(20);
  for (int directory = 0; directory < 60; ++directory) {
    share.rig.disk.put(sys::formatted("/w/in/{}/5", directory), 2);
  }
  CHECK(share.after(30).size() == 60);
}

TEST_CASE("a second file within one step of a directory's mtime is not missed") {
  Share share(20, FileSystem::Mtimes::TwoSeconds);
  for (int directory = 0; directory < 8; ++directory) {
    share.rig.run_for(kPoll - 200ms);
    share.rig.disk.put(sys::formatted("/w/in/{}/first", directory));
    share.rig.run_for(400ms);
    share.rig.disk.put(sys::formatted("/w/in/{}/second", directory));
    CHECK(share.after(4).size() == 2);
    share.rig.run_for(kPoll - 200ms);
    share.rig.sleep(250ms);
  }
}

TEST_CASE("a mount whose directory times never change is found out, and then read at every poll") {
  Share share(20, FileSystem::Mtimes::Fine, false);
  share.rig.disk.put("/w/in/40/first");
  CHECK(share.after(30) == Words{"EXISTING 40/first"});
  for (const char* directory : {"1", "20", "59"}) {
    share.rig.disk.put(sys::formatted("/w/in/{}/next", directory));
    CHECK(share.after(2) == Words{sys::formatted("EXISTING {}/next", directory)});
  }
}

TEST_CASE("a name that a listing skips while it is replaced is not deleted, and others still are") {
  for (const bool is_remote : {true, false}) {
    WatchOptions options = Rig::everything();
    options.poll = PollMode::Always;
    Rig rig(options);
    rig.disk.file_system.is_remote = is_remote;
    rig.disk.put("/w/in/busy");
    rig.disk.put("/w/in/gone");
    rig.start(ScanMode::Absorb);
    rig.run_for(1s);
    rig.disk.remove_all("/w/in/gone");
    rig.kernel->is_skipped = [&](std::string_view name) {
      if (name != "busy") return false;
      rig.sleep(10ms);
      rig.disk.put("/w/draft");
      rig.disk.rename("/w/draft", "/w/in/busy");
      return true;
    };
    rig.run_for(3 * kPoll);
    CHECK(rig.take() == Words{"DELETED gone"});
  }
}

}  // namespace dirwatch::test
