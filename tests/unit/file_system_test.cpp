#include "checks.h"
#include "model/stamp.h"

namespace dirwatch::test {
namespace {

using sys::MountType;

constexpr sys::FileInfo kFine{.inode = 12, .ctime = WallTime(5s + 1ms), .birth = WallTime(3s)};
constexpr sys::FileInfo kWhole{.ctime = WallTime(5s)};

Stamp stamp_on(MountType type, const sys::FileInfo& info) {
  return Stamp::of(info, FileSystem::of(type, kFine));
}

}  // namespace

TEST_CASE("the mtime step follows from the type and from a ctime") {
  CHECK(FileSystem::of(MountType::Local, kFine).mtime_step() == 20ms);
  CHECK(FileSystem::of(MountType::Local, kWhole).mtime_step() == 1020ms);
  CHECK(FileSystem::of(MountType::Fat, kFine).mtime_step() == 2020ms);
  CHECK(FileSystem::of(MountType::Fuse, kFine).mtime_step() == 20ms);
  CHECK(FileSystem::of(MountType::Remote, kWhole).mtime_step() == 2020ms);
}

TEST_CASE("only what lasts on a file system tells two files apart") {
  sys::FileInfo reborn = kFine;
  reborn.birth += 1s;
  sys::FileInfo renumbered = kFine;
  ++renumbered.inode;
  const auto differs = [](MountType type, const sys::FileInfo& info) {
    return !stamp_on(type, kFine).same_version(stamp_on(type, info));
  };
  CHECK(differs(MountType::Local, reborn));
  CHECK(differs(MountType::Local, renumbered));
  CHECK_FALSE(differs(MountType::Overlay, reborn));
  CHECK(differs(MountType::Overlay, renumbered));
  for (const MountType type : {MountType::Fat, MountType::Fuse, MountType::Remote}) {
    CHECK_FALSE(differs(type, renumbered));
  }
}

TEST_CASE("a stamp of format 1 equals today's on every file system") {
  const Stamp stored{.identity = (12 * 0x9e3779b97f4a7c15U) ^ 3'000'000'000U, .size = 0};
  CHECK(stamp_on(MountType::Local, kFine).identity == stored.identity);
  for (const MountType type : {MountType::Overlay, MountType::Fat, MountType::Remote}) {
    CHECK(stored.same_version(stamp_on(type, kFine)));
    CHECK(stamp_on(type, kFine).same_version(stored));
  }
}

}  // namespace dirwatch::test
