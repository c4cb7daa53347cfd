#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "checks.h"
#include "rig.h"
#include "watch/disk/exports.h"

namespace dirwatch::test {
namespace {

constexpr FileSystem kNfs{.is_remote = true, .share = sys::Share::Nfs};
constexpr FileSystem kSmb{.is_remote = true, .share = sys::Share::Smb};
constexpr FileSystem kExported{.share = sys::Share::Nfs};

}  // namespace

TEST_CASE("on an NFS client, a lease that is granted is proof, and one that is refused is none") {
  Rig rig;
  rig.disk.file_system = kNfs;
  rig.start_quietly();
  CHECK(mentions(rig.status_lines.at(0), "40 quiet seconds; --settle"));
  const FakeDisk::Handle upload = rig.disk.open("/w/in/a");
  CHECK(rig.after(39s).empty());
  SUBCASE("NFSv4") {
    rig.disk.write(upload, 1);
    rig.disk.close(upload);
    rig.run_for(5s);
    CHECK(!rig.events.at(0).is_guess);
  }
  SUBCASE("NFSv3, or a server that does not delegate") {
    rig.disk.write(upload, 1);
    CHECK(rig.after(40s).empty());
    rig.run_for(4s);
    CHECK(rig.events.at(0).is_guess);
  }
}

TEST_CASE("on SMB, a held file is opened, which brings out what its writer has kept") {
  Rig rig;
  rig.disk.file_system = kSmb;
  rig.start_quietly();
  const FakeDisk::Handle upload = rig.disk.open("/w/in/a");
  SUBCASE("by making it flush") {
    rig.kernel->on_open = [&](const std::string&) {
      rig.disk.write(upload, upload->size + 1);
      return 0;
    };
  }
  SUBCASE("or by being refused") {
    rig.kernel->on_open = [](const std::string&) { return EBUSY; };
  }
  SUBCASE("or by not getting it to itself") {
    rig.kernel->on_open = [](const std::string&) { return EAGAIN; };
  }
  CHECK(rig.after(20s).empty());
  rig.kernel->on_open = [](const std::string&) { return 0; };
  rig.run_for(4s);
  CHECK(rig.events.at(0).is_guess);
}

TEST_CASE("on SMB, a file whose holes are being filled is not finished, whatever its times say") {
  Rig rig;
  rig.disk.file_system = kSmb;
  rig.start_quietly();
  const FakeDisk::Handle upload = rig.disk.open("/w/in/a");
  rig.disk.write(upload, 1'000'000);
  for (upload->holes = upload->size; upload->holes > 0; upload->holes -= 10'000) {
    REQUIRE(rig.after(1s).empty());
  }
  CHECK(rig.after(5s) == Words{"EXISTING a"});
}

TEST_CASE("on SMB, a new file is opened at both its looks, and not after it is reported") {
  Rig rig;
  rig.disk.file_system = kSmb;
  rig.start_quietly();
  int opens = 0;
  rig.kernel->on_open = [&](const std::string&) { return ++opens, 0; };
  rig.disk.put("/w/in/a");
  rig.disk.now += 100ms;
  CHECK(rig.after(30s) == Words{"EXISTING a"});
  CHECK(opens == 2);
}

TEST_CASE("a scan of a share asks nothing about each file that has had its quiet time") {
  WatchOptions options = Rig::everything();
  options.scan_only = true;
  Rig rig(options);
  SUBCASE("NFS") {
    rig.disk.file_system = kNfs;
  }
  SUBCASE("SMB") {
    rig.disk.file_system = kSmb;
  }
  for (int number = 0; number < 1100; ++number) rig.disk.put("/w/in/" + std::to_string(number));
  rig.sleep(1min);
  int opens = 0;
  rig.kernel->on_open = [&](const std::string&) { return ++opens; };
  rig.start();
  CHECK(rig.after(2s).size() == 1100);
  CHECK(opens == 0);
  CHECK(rig.kernel->forced_stats == 0);
}

TEST_CASE("on an NFS server, only a client's upload has to wait") {
  Rig rig;
  rig.disk.file_system = kExported;
  rig.start_quietly();
  const FakeDisk::Handle file = rig.disk.open("/w/in/a");
  const auto check_guess = [&] {
    CHECK(rig.after(35s).empty());
    rig.run_for(5s);
    CHECK(rig.events.at(0).is_guess);
  };

  SUBCASE("a local writer closes at once") {
    rig.disk.write(file, 1);
    rig.run_for(1s);
    rig.disk.close(file);
    CHECK(rig.after(0s) == Words{"CLOSE_WRITE a"});
  }
  SUBCASE("or it outlasts a lease") {
    rig.run_for(10s);
    rig.disk.close(file);
    CHECK(rig.after(0s) == Words{"CLOSE_WRITE a"});
  }
  SUBCASE("a client's file is created with no writer") {
    file->writers = 0;
    check_guess();
  }
  SUBCASE("the server closes it when a lease is asked for") {
    rig.disk.write(file, 1);
    rig.kernel->on_open = [&](const std::string&) {
      if (file->writers > 0) rig.disk.close(file);
      return 0;
    };
    rig.run_for(2s);
    check_guess();
  }
  SUBCASE("or a few seconds after a write") {
    rig.kernel->grants_leases = false;
    rig.disk.write(file, 1);
    rig.run_for(4s);
    rig.disk.close(file);
    check_guess();
  }
}

TEST_CASE("the table of exports names what clients may write, and all below it") {
  namespace fs = std::filesystem;
  std::string top = fs::temp_directory_path() / "dirwatch-XXXXXX";
  REQUIRE(::mkdtemp(top.data()) != nullptr);
  for (const char* name : {"/a b/sub", "/read-only"}) fs::create_directories(top + name);
  fs::create_directory_symlink("a b/sub", top + "/link");
  std::ofstream(top + "/etab") << top << "/a\\040b\t*(rw,sync,nocrossmnt,sec=sys,rw)\n"
                               << top << "/read-only\t*(ro,sync,nocrossmnt,sec=sys,ro)\n";
  Exports exports(top + "/etab");
  CHECK(exports.starts_at(sys::stat_path(top + "/a b", sys::Follow::No)));
  CHECK(exports.cover(top + "/link"));
  CHECK(!exports.cover(top + "/read-only"));
  CHECK(!exports.cover(top));
  fs::remove_all(top);
}

}  // namespace dirwatch::test
