#include "checks.h"
#include "sys/calendar.h"
#include "sys/path.h"

namespace dirwatch::test {

TEST_CASE("overlong forms, surrogates and cut characters are not UTF-8") {
  CHECK(sys::is_utf8("a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80"));
  for (const char* bad :
       {"\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) {
    CHECK_FALSE(sys::is_utf8(bad));
  }
}

TEST_CASE("printable text has no control characters, and keeps its letters") {
  CHECK(sys::printable("\x1b[2J\n\x7f\xc2\x9b\xe9") == R"(\x1b[2J\n\x7f\xc2\x9b\xe9)");
  CHECK(sys::printable("caf\xc3\xa9") == "caf\xc3\xa9");
}

TEST_CASE("hex carries every byte") {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  CHECK(sys::from_hex(sys::to_hex(bytes)) == bytes);
  CHECK_FALSE(sys::from_hex("abc"));
  CHECK_FALSE(sys::from_hex("zz"));
}

TEST_CASE("a path is within a directory by names, not by letters") {
  CHECK(sys::is_within("/a/b", "/a"));
  CHECK(sys::is_within("/a", "/"));
  CHECK_FALSE(sys::is_within("/ab", "/a"));
}

TEST_CASE("a typed path is made clean") {
  CHECK(sys::absolute_path("/no//such/./dir/../place/") == "/no/such/place");
  CHECK(sys::absolute_path("/..") == "/");
}

TEST_CASE("a time before 1970 keeps its sign") {
  CHECK(sys::epoch_time(WallTime(-1500ms), true) == "-1.500000000");
  CHECK(sys::epoch_time(WallTime(-1500ms), false) == "-2");
}

}  // namespace dirwatch::test
