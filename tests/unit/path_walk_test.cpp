#include "sys/path_walk.h"

#include "checks.h"

namespace dirwatch::test {

TEST_CASE("a symlink's text goes before the names that are left, and .. leaves its target") {
  sys::PathWalk walk("/in", "link/../b");
  walk.step();
  walk.follow("/srv/./a/");
  CHECK(walk.whole_path() == "/srv/a/../b");
  while (walk.names_left() > 0) walk.step();
  CHECK(walk.path() == "/srv/b");
  walk.follow("../../c");
  while (walk.names_left() > 0) walk.step();
  CHECK(walk.path() == "/c");
}

TEST_CASE("a walk follows as many symlinks as the kernel does") {
  sys::PathWalk walk("/in", "loop");
  int links = 0;
  for (walk.step(); walk.may_follow(); walk.step(), ++links) walk.follow("loop");
  CHECK(links == 40);
  CHECK(walk.path() == "/in/loop");
}

}  // namespace dirwatch::test
