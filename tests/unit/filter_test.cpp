#include <algorithm>

#include "checks.h"
#include "model/scope.h"

namespace dirwatch::test {
namespace {

bool glob_selects(const std::string& glob, std::string_view below) {
  return Filter({.globs = {glob}}).selects(below);
}

bool regex_selects(const std::string& regex, std::string_view below) {
  return Filter({.patterns = {regex}}).selects(below);
}

}  // namespace

TEST_CASE("a glob matches the base name, or the whole path if it has a slash") {
  CHECK(glob_selects("*.zip", "/a/b.zip"));
  CHECK_FALSE(glob_selects("*.zip", "/b.zip.part"));
  CHECK(glob_selects("a/*.zip", "/a/b.zip"));
  CHECK_FALSE(glob_selects("a/*.zip", "/a/b/c.zip"));
  CHECK(glob_selects("a/**/*.zip", "/a/c.zip"));
  CHECK(glob_selects("a/**/*.zip", "/a/b/b/c.zip"));
  CHECK(glob_selects("./a/b", "/a/b"));
}

TEST_CASE("a glob has sets, braces and escapes, and no other special characters") {
  CHECK(glob_selects("[a-c][!0-9][[:digit:]]", "/bx7"));
  CHECK_FALSE(glob_selects("[!0-9]", "/7"));
  CHECK(glob_selects("*.{jpg,png}", "/a.png"));
  CHECK(glob_selects("a\\*", "/a*"));
  CHECK_FALSE(glob_selects("a\\*", "/ab"));
  CHECK(glob_selects("(a+b)$[", "/(a+b)$["));
}

TEST_CASE("UTF-8 names are matched as characters, and others as bytes") {
  CHECK(glob_selects("caf?", "/caf\xc3\xa9"));
  CHECK(glob_selects("caf?", "/caf\xe9"));
  CHECK(regex_selects(R"(^.*\.csv$)", "/caf\xe9.csv"));
  CHECK(Filter({.globs = {"\xc3\x89"}, .ignore_case = true}).selects("/\xc3\xa9"));
}

TEST_CASE("a newline in a name is an ordinary character") {
  CHECK(regex_selects("^a.b$", "/a\nb"));
  CHECK_FALSE(regex_selects(R"(\.csv$)", "/a.csv\n"));
}

TEST_CASE("a bad regex is refused with its position, and a glob gets a hint") {
  CHECK(mentions(refusal([] { Pattern::regex("ab(", false); }), "3"));
  CHECK(mentions(refusal([] { Pattern::regex("*.zip", false); }), "-g"));
}

TEST_CASE("a runaway match is cut off and counts as none") {
  int runaways = 0;
  const Filter filter({.patterns = {"^(a+)+$"}}, [&](const Pattern&, auto) { ++runaways; });
  CHECK_FALSE(filter.selects('/' + std::string(200, 'a') + '!'));
  CHECK(runaways == 1);
}

TEST_CASE("exclusion wins, and selecting files does not stop recursion") {
  const auto filter = std::make_shared<Filter>(FilterRules{.globs = {"*.c"},
                                                           .excludes = {"^/old/"},
                                                           .excluded_directories = {"build/"},
                                                           .max_depth = 2});
  const Scope scope(filter, {}, "/w", false);
  CHECK(scope.covers("/src/a.c", false));
  CHECK_FALSE(scope.covers("/old/a.c", false));
  CHECK_FALSE(scope.covers("/build/a.c", false));
  CHECK_FALSE(scope.covers("/src/deep/a.c", false));
}

TEST_CASE("a scope leaves out dirwatch's own files, and no others") {
  const Scope scope(std::make_shared<Filter>(), {{"/w/s.db"}, {"/w/ev_", ".log"}}, "/w", false);
  CHECK_FALSE(scope.selects_file("/s.db"));
  CHECK_FALSE(scope.selects_file("/ev_000012.log"));
  CHECK(scope.selects_file("/s.db2"));
  CHECK(scope.selects_file("/ev_notes.log"));
}

TEST_CASE("each demand is met by its own files, whatever text it starts with") {
  using Met = std::vector<size_t>;
  const auto met = [](bool ignore_case, std::string_view below) {
    const Filter filter({.patterns = {"^a"},
                         .globs = {"a1", "a1*", "d/a?", "{a,k}1", "\\a1", "K1", "\u00c4x"},
                         .includes = {"1"},
                         .ignore_case = ignore_case});
    Met positions = filter.demands_met_by(below);
    std::ranges::sort(positions);
    return positions;
  };
  CHECK(met(false, "/a1") == Met{0, 1, 2, 4, 5});
  CHECK(met(false, "/d/a12") == Met{0, 2});
  CHECK(met(false, "/d/A1").empty());
  CHECK(met(true, "/D/A1") == Met{0, 1, 2, 3, 4, 5});
  CHECK(met(true, "/\u212a1") == Met{4, 6});
  CHECK(met(true, "/\u00e4X") == Met{7});
}

}  // namespace dirwatch::test
