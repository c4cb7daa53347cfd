#include "control/protocol.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

MessageId refusal_of(const std::string& line) {
  return std::get<Reply>(decode_request(line)).id;
}

}  // namespace

TEST_CASE("a path of any bytes survives a request") {
  const std::string path = "/caf\xe9\n\"";
  const auto request = std::get<Request>(decode_request(encode_request({Verb::Remove, path})));
  CHECK(request.verb == Verb::Remove);
  CHECK(request.path == path);
}

TEST_CASE("each kind of bad request has its own id") {
  for (const char* line : {"stop", "[]", "{}", R"({"command":1})", "{\"command\":\"\xff\"}"}) {
    CHECK(refusal_of(line) == MessageId::BadRequest);
  }
  CHECK(refusal_of(R"({"command":"fly"})") == MessageId::UnknownCommand);
  CHECK(refusal_of(R"({"command":"add"})") == MessageId::BadPath);
  CHECK(refusal_of(R"({"command":"add","path":"a\u0000b"})") == MessageId::BadPath);
  CHECK(refusal_of(R"({"command":"add","path_hex":"2"})") == MessageId::BadPath);
}

TEST_CASE("a retry may lack a path, but one that is no path does not stand for all files") {
  CHECK(std::get<Request>(decode_request(encode_request({Verb::Retry}))).path.empty());
  CHECK(std::get<Request>(decode_request(encode_request({Verb::Retry, "/a"}))).path == "/a");
  CHECK(refusal_of(R"({"command":"retry","path":""})") == MessageId::BadPath);
  CHECK(refusal_of(R"({"command":"retry","path":["/a"]})") == MessageId::BadPath);
}

TEST_CASE("metrics keep their lines, and no other reply can steer a terminal") {
  CHECK(decode_reply(encode_reply({MessageId::Metrics, "a 1\nb 2\n"}, "")).text == "a 1\nb 2");
  const Reply reply{MessageId::Unhealthy, "/a\n\x1b is missing"};
  CHECK(decode_reply(encode_reply(reply, "")).text.find_first_of("\n\x1b") == std::string::npos);
}

TEST_CASE("nesting that could overflow the stack is refused, and not echoed") {
  const std::string line =
      R"({"command":"stop","a":)" + std::string(30'000, '[') + std::string(30'000, ']') + '}';
  CHECK(refusal_of(line) == MessageId::BadRequest);
  CHECK_FALSE(mentions(encode_reply({MessageId::BadRequest, ""}, line), "["));
}

TEST_CASE("a reply keeps the keys of the request, but has its own result") {
  CHECK(encode_reply({MessageId::Stopped, "Stopped."}, R"({"id":[1,null],"result":"mine"})") ==
        R"({"id":[1,null],"message":"Stopped.","message_id":"stopped","result":"ok"})");
}

TEST_CASE("a key that a request shares with a status does not change what its reply is") {
  const std::string request = R"({"paths":"/a","state":7})";
  CHECK(decode_reply(encode_reply({MessageId::BadRequest, "No."}, request)).text == "No.");
  const Reply status{MessageId::Status, "", Status{"running", {{"/b", "watched"}}}};
  CHECK(mentions(decode_reply(encode_reply(status, request)).text, "/b"));
}

}  // namespace dirwatch::test
