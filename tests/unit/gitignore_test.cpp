// tests/cli/test_gitignore.py compares with git itself. These are the corners that it seldom meets.

#include "checks.h"
#include "model/ignore_tree.h"

namespace dirwatch::test {
namespace {

bool git_ignores(std::string_view text, std::string_view path, bool is_directory = false) {
  return Gitignore(text).ignores(path, is_directory).value_or(false);
}

}  // namespace

TEST_CASE("two asterisks span directories only as a whole part of a path") {
  CHECK(git_ignores("a/**/b", "a/b"));
  CHECK(git_ignores("a/**/b", "a/x/y/b"));
  CHECK(git_ignores("a/**", "a/x/y"));
  CHECK_FALSE(git_ignores("a/**", "a", true));
  CHECK(git_ignores("a**/b", "ax/b"));
  CHECK_FALSE(git_ignores("a**/b", "a/x/b"));
}

TEST_CASE("a malformed pattern matches nothing, and the others still count") {
  for (const char* name : {"a[", "a\\", "[[:nonsense:]]", "[[:", "[a-", "[]"}) {
    CHECK_FALSE(git_ignores(name, name));
    CHECK(git_ignores(std::string(name) + "\nb", "b"));
  }
}

TEST_CASE("brackets are read as git reads them, where fnmatch(3) differs") {
  CHECK(git_ignores("[b-a]", "b"));
  CHECK(git_ignores("x[a/]", "xa"));
  CHECK(git_ignores("[[.a.]]", ".]"));
  CHECK(git_ignores("[[:space:]]", "\t"));
  CHECK_FALSE(git_ignores("[[:space:]]", "\v"));
  CHECK(Gitignore("[0-Z]").ignores("q", false, true) == true);
  CHECK(Gitignore("[[:upper:]]").ignores("q", false, true) == true);
}

TEST_CASE("no pattern takes exponential time") {
  std::string stars;
  std::string levels;
  std::string deep;
  for (int i = 0; i < 100; ++i) {
    stars += "*a";
    levels += "**/a/";
    deep += "a/a/a/";
  }
  CHECK_FALSE(git_ignores(stars + 'b', std::string(255, 'a')));
  CHECK_FALSE(git_ignores(levels + 'b', deep + 'c'));
}

TEST_CASE("the deepest level with a match decides, up to the top of a work tree") {
  IgnoreTree tree;
  tree.store("/", {{{Gitignore("*.o")}, {Gitignore("/src/gen"), "src/"}}});
  tree.store("/keep/", {{{Gitignore("!a.o")}}});
  tree.store("/vendor/", {.is_top = true});
  CHECK(tree.ignores("/gen", true));
  CHECK(tree.ignores("/keep/b.o", false));
  CHECK_FALSE(tree.ignores("/keep/a.o", false));
  CHECK_FALSE(tree.ignores("/vendor/b.o", false));
  CHECK(tree.ignores("/vendor/.git", false));
  tree.forget("/keep/");
  CHECK(tree.ignores("/keep/a.o", false));
}

}  // namespace dirwatch::test
