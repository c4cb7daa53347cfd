#include "control/protocol.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

Refusal refusal_of(const std::string& line) {
  return std::get<Refusal>(std::get<Reply>(decode_request(line)).id);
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
    CHECK(refusal_of(line) == Refusal::BadRequest);
  }
  CHECK(refusal_of(R"({"command":"fly"})") == Refusal::UnknownCommand);
  CHECK(refusal_of(R"({"command":"add"})") == Refusal::BadPath);
  CHECK(refusal_of(R"({"command":"add","path":"a\u0000b"})") == Refusal::BadPath);
  CHECK(refusal_of(R"({"command":"add","path_hex":"2"})") == Refusal::BadPath);
}

TEST_CASE("a retry may lack a path, but one that is no path does not stand for all files") {
  CHECK(std::get<Request>(decode_request(encode_request({Verb::Retry}))).path.empty());
  CHECK(std::get<Request>(decode_request(encode_request({Verb::Retry, "/a"}))).path == "/a");
  CHECK(refusal_of(R"({"command":"retry","path":""})") == Refusal::BadPath);
  CHECK(refusal_of(R"({"command":"retry","path":["/a"]})") == Refusal::BadPath);
}

TEST_CASE("metrics keep their lines, and no other reply can steer a terminal") {
  CHECK(decode_reply(encode_reply({Verb::Metrics, "a 1\nb 2\n"}, "")).text == "a 1\nb 2");
  const Reply reply{Refusal::Unhealthy, "/a\n\x1b is missing"};
  CHECK(decode_reply(encode_reply(reply, "")).text.find_first_of("\n\x1b") == std::string::npos);
}

TEST_CASE("nesting that could overflow the stack is refused, and not echoed") {
  const std::string line =
      R"({"command":"stop","a":)" + std::string(30'000, '[') + std::string(30'000, ']') + '}';
  CHECK(refusal_of(line) == Refusal::BadRequest);
  CHECK_FALSE(mentions(encode_reply({Refusal::BadRequest, ""}, line), "["));
}

TEST_CASE("a reply keeps the keys of the request, but has its own result") {
  CHECK(encode_reply({Verb::Stop, "Stopped."}, R"({"id":[1,null],"result":"mine"})") ==
        R"({"id":[1,null],"message":"Stopped.","message_id":"stopped","result":"ok"})");
}

TEST_CASE("a key that a request shares with a status does not change what its reply is") {
  const std::string request = R"({"paths":"/a","state":7})";
  CHECK(decode_reply(encode_reply({Refusal::BadRequest, "No."}, request)).text == "No.");
  const Reply status{Verb::Status, "", Status{"running", {{"/b", "watched"}}}};
  CHECK(mentions(decode_reply(encode_reply(status, request)).text, "/b"));
}

}  // namespace dirwatch::test
