// Any line gets a reply of one line that a client can read, and a good request survives
// re-encoding.

#include "control/protocol.h"
#include "fuzz.h"

namespace dirwatch {

void fuzz(std::string_view input) {
  const std::variant<Request, Reply> decoded = decode_request(input);
  Reply reply{Verb::Add, std::string(input)};
  if (const Request* request = std::get_if<Request>(&decoded)) {
    const auto again = std::get<Request>(decode_request(encode_request(*request)));
    require(again.verb == request->verb && again.path == request->path);
  } else {
    reply = std::get<Reply>(decoded);
  }
  const std::string line = encode_reply(reply, input);
  require(line.find('\n') == std::string::npos && decode_reply(line).ok == reply.ok());
}

}  // namespace dirwatch
