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

TEST_CASE("one stray byte is found wherever it is, in text of any length") {
  for (size_t size = 0; size < 26; ++size) {
    CHECK(sys::is_utf8(std::string(size, 'a')));
    for (size_t at = 0; at < size; ++at) {
      CHECK_FALSE(sys::is_utf8(std::string(size, 'a').replace(at, 1, "\xff")));
    }
  }
}

TEST_CASE("printable text has no control characters, and keeps its letters") {
  CHECK(sys::printable("\x1b[2J\n\x7f\xc2\x9b\xe9") == R"(\x1b[2J\n\x7f\xc2\x9b\xe9)");
  for (const char* tail : {"\x80\xaa", "\x80\xae", "\x81\xa6", "\x81\xa9"}) {
    CHECK(sys::printable(std::string("\xe2") + tail).starts_with(R"(\xe2\x8)"));
  }
  CHECK(sys::printable("\xe2\x80\xa6") == "\xe2\x80\xa6");
  CHECK(sys::printable("caf\xc3\xa9") == "caf\xc3\xa9");
}

TEST_CASE("each slip of the finger counts as one edit") {
  for (const char* typed : {"timout", "timeeout", "tineout", "itmeout", "timeou"}) {
    CHECK(sys::edit_distance(typed, "timeout") == 1);
  }
  CHECK(sys::edit_distance("kitten", "sitting") == 3);
  CHECK(sys::edit_distance("", "abc") == 3);
}

TEST_CASE("a short size never has more than four characters") {
  Words sizes;
  for (const uint64_t bytes : {0U, 1023U, 1024U, 10188U, 10189U, 1023487U, 1023488U, UINT32_MAX}) {
    sizes.push_back(sys::short_size(bytes));
  }
  CHECK(sizes == Words{"0", "1023", "1.0K", "9.9K", "10K", "999K", "1.0M", "4.0G"});
  CHECK(sys::short_size(UINT64_MAX) == "16E");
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
