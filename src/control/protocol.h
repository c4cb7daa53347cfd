#pragma once

#include "control/messages.h"

namespace dirwatch {

// The wire format: one JSON object a line. The lines here have no newline.

constexpr size_t kLongestRequest = size_t{64} * 1024;

/// Throws, naming the commands, if `word` is none of them in any letter case.
Verb verb_named(std::string_view word);

/// The request, or the reply that refuses it. Any bytes are safe.
std::variant<Request, Reply> decode_request(std::string_view line);
/// The reply also has the keys of `request_line`, if that is an object.
std::string encode_reply(const Reply& reply, std::string_view request_line);

std::string encode_request(const Request& request);

/// A reply as a person wants to read it.
struct Answer {
  bool ok = false;
  std::string text;  ///< The message, or a table for a status. It is safe for a terminal.
};

/// Throws if the line is no reply.
Answer decode_reply(std::string_view line);

}  // namespace dirwatch
