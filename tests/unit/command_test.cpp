#include "deliver/exec/command.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

Words arguments(const Words& words, const std::string& below = "d.x/a.tar.gz") {
  const Change event{.below_at = 6, .path = "/w/in/" + below};
  return deliver::Command(words, true).launch_for(event, "", 1, {}).arguments;
}

}  // namespace

TEST_CASE("each placeholder gives its part of the path") {
  CHECK(arguments({"true", "{}", "{/}", "{//}", "{.}", "{/.}", "{root}:{rel}"}) ==
        Words{"true", "/w/in/d.x/a.tar.gz", "a.tar.gz", "/w/in/d.x", "/w/in/d.x/a.tar", "a.tar",
              "in:d.x/a.tar.gz"});
}

TEST_CASE("a leading dot, or one in a directory, starts no extension") {
  CHECK(arguments({"true", "{.}"}, "d.x/.profile").back() == "/w/in/d.x/.profile");
}

TEST_CASE("other braces, and those that a name brings, stay as they are") {
  CHECK(arguments({"true", "${/}{x}{/}"}, "{rel}").back() == "${/}{x}{rel}");
}

TEST_CASE("with no placeholder the path comes last, and is $1 of a script") {
  CHECK(arguments({"true", "-v"}, "a") == Words{"true", "-v", "/w/in/a"});
  CHECK(arguments({"sh", "-ec", ":"}, "a") == Words{"sh", "-ec", ":", "dirwatch", "/w/in/a"});
}

TEST_CASE("a name cannot become an option or code") {
  CHECK(arguments({"true", "{/}", "-o{/}"}, "-rf") == Words{"true", "./-rf", "-o-rf"});
  for (const Words& words : {Words{"sh", "-c", "cat {}"}, Words{"env", "/bin/bash", "-xc", "{/}"},
                             Words{"bash", "-o", "pipefail", "-c", "cat {}"}}) {
    CHECK(mentions(refusal([&] { arguments(words); }), "\"$1\""));
  }
}

}  // namespace dirwatch::test
