#include "control/protocol.h"

#include <nlohmann/json.hpp>

#include "sys/calendar.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

using Json = nlohmann::json;

/// In the order of Verb.
constexpr auto kVerbs = std::to_array<std::string_view>({"stop", "resume", "start", "add", "remove",
                                                         "status", "checkpoint", "reset", "retry",
                                                         "forget", "health", "metrics"});

/// Writing a value out again recurses, so its depth must be bounded.
constexpr int kDeepest = 64;

/// The object in `line`; null if there is none.
Json parse_object(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) return {};  // The parser would stop there.
  bool too_deep = false;
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep = too_deep || depth > kDeepest;
    return !too_deep;
  };
  Json value = Json::parse(line, limit_depth, false);
  return value.is_object() && !too_deep ? value : Json();
}

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<std::string> text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_string()) return std::nullopt;
  return found->get<std::string>();
}

/// An object with that path, and the keys of `object`.
Json with_path(const std::string& path, Json object) {
  object["path"] = path;
  if (!sys::is_utf8(path)) object["path_hex"] = sys::to_hex(path);
  return object;
}

std::optional<std::string> path_in(const Json& object) {
  const std::optional<std::string> hex = text_at(object, "path_hex");
  return hex ? sys::from_hex(*hex) : text_at(object, "path");
}

void put_status(Json& object, const Status& status) {
  const auto put_time = [&](const char* key, std::optional<WallTime> time) {
    object[key] = time ? Json(sys::iso_time(*time, false)) : Json();
  };
  const auto put_list = [&](const char* key, const auto& remarks, const char* text_key) {
    Json& list = object[key] = Json::array();
    for (const auto& [path, text] : remarks) list.push_back(with_path(path, {{text_key, text}}));
  };
  object["state"] = status.state;
  for (const Status::Count& count : status.counts) object[std::string(count.key)] = count.value;
  put_time("last_delivered", status.last_delivered);
  put_time("oldest_owed", status.oldest_owed);
  put_list("paths", status.paths, "condition");
  put_list("waiting", status.waiting, "reason");
}

std::string status_table(const Json& reply) {
  std::string table;
  const auto add_row = [&](const std::string& name, const std::string& value) {
    table += sys::formatted("{:<18} {}\n", sys::printable(name), sys::printable(value));
  };
  for (const char* key : {"state", "requested_watches", "available_watches", "kernel_watches",
                          "known", "held", "queued", "delivered", "failed", "failed_files",
                          "overflows", "resets", "last_delivered", "oldest_owed"}) {
    const Json value = reply.value(key, Json());
    add_row(key, value.is_number() ? dump(value) : text_at(reply, key).value_or("-"));
  }
  if (!reply.at("paths").empty()) table += '\n';
  for (const Json& it : reply.at("paths")) add_row(it.at("condition"), path_in(it).value_or(""));
  if (!reply.at("waiting").empty()) table += '\n';
  for (const Json& it : reply.at("waiting")) {
    add_row("waiting", path_in(it).value_or("") + ' ' + it.at("reason").get<std::string>());
  }
  return table;
}

std::string text_of(const Json& reply) {
  if (reply.at("message_id") == "status") return status_table(reply);
  const auto message = reply.at("message").get<std::string>();
  if (reply.at("message_id") != "metrics") return sys::printable(message) + '\n';
  std::string text;
  for (const std::string_view line : sys::split(message, '\n')) {
    if (!line.empty()) text += sys::printable(line) + '\n';
  }
  return text;
}

}  // namespace

Verb verb_named(std::string_view word) {
  const std::string name = sys::lower_case(word);
  if (name == "adddirectory") return Verb::Add;
  if (name == "removedirectory") return Verb::Remove;
  const auto* const found = std::ranges::find(kVerbs, name);
  if (found != kVerbs.end()) return static_cast<Verb>(found - kVerbs.begin());
  throw sys::Error("'{}' is not a command; use {}", word, sys::one_of(kVerbs));
}

std::variant<Request, Reply> decode_request(std::string_view line) {
  const Json object = parse_object(line);
  const std::optional<std::string> command = text_at(object, "command");
  if (!command) {
    return Reply{Refusal::BadRequest, R"(a request is one JSON object with a "command" string)"};
  }
  Request request;
  try {
    request.verb = verb_named(*command);
  } catch (const sys::Error& error) {
    return Reply{Refusal::UnknownCommand, error.what()};
  }
  const bool has_path = object.contains("path") || object.contains("path_hex");
  if (!needs_path(request.verb) && !(takes_path(request.verb) && has_path)) return request;
  request.path = path_in(object).value_or("");
  if (request.path.empty() || request.path.find('\0') != std::string::npos) {
    return Reply{Refusal::BadPath, *command + R"( needs a "path", or its bytes in "path_hex")"};
  }
  return request;
}

std::string encode_reply(const Reply& reply, std::string_view request_line) {
  Json object = parse_object(request_line);
  object["result"] = reply.ok() ? "ok" : "error";
  const size_t number = std::visit([](auto id) { return static_cast<size_t>(id); }, reply.id);
  object["message_id"] = kMessageIds[reply.ok() ? number : kVerbs.size() + number];
  object["message"] = reply.message;
  if (reply.status) put_status(object, *reply.status);
  return dump(object);
}

std::string encode_request(const Request& request) {
  const Json object{{"command", kVerbs[static_cast<size_t>(request.verb)]}};
  return dump(request.path.empty() ? object : with_path(request.path, object));
}

Answer decode_reply(std::string_view line) {
  try {
    const Json reply = Json::parse(line);
    const std::string lines = text_of(reply);
    return {reply.at("result") == "ok", lines.substr(0, lines.rfind('\n'))};
  } catch (const Json::exception&) {
    throw sys::Error("the reply is not from a dirwatch");
  }
}

}  // namespace dirwatch
