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

constexpr std::array<std::pair<const char*, uint64_t Status::*>, 10> kCounts{{
    {"available_watches", &Status::available_watches},
    {"kernel_watches", &Status::kernel_watches},
    {"known", &Status::known},
    {"held", &Status::held},
    {"queued", &Status::queued},
    {"delivered", &Status::delivered},
    {"failed", &Status::failed},
    {"failed_files", &Status::failed_files},
    {"overflows", &Status::overflows},
    {"resets", &Status::resets},
}};

constexpr std::array<std::pair<const char*, std::optional<WallTime> Status::*>, 2> kTimes{{
    {"last_delivered", &Status::last_delivered},
    {"oldest_owed", &Status::oldest_owed},
}};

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

void put_path(Json& object, const std::string& path) {
  object["path"] = path;
  if (!sys::is_utf8(path)) object["path_hex"] = sys::to_hex(path);
}

std::optional<std::string> path_in(const Json& object) {
  const std::optional<std::string> hex = text_at(object, "path_hex");
  return hex ? sys::from_hex(*hex) : text_at(object, "path");
}

void put_status(Json& object, const Status& status) {
  object["state"] = status.state;
  object["requested_watches"] = status.paths.size();
  for (const auto& [key, count] : kCounts) object[key] = status.*count;
  for (const auto& [key, member] : kTimes) {
    const std::optional<WallTime>& time = status.*member;
    object[key] = time ? Json(sys::iso_time(*time, false)) : Json();
  }
  Json& waiting = object["waiting"] = Json::array();
  for (const Status::Waiting& file : status.waiting) {
    Json& entry = waiting.emplace_back();
    put_path(entry, file.path);
    entry["reason"] = file.reason;
  }
  Json& paths = object["paths"] = Json::array();
  for (const Status::Path& path : status.paths) {
    Json& entry = paths.emplace_back();
    put_path(entry, path.path);
    entry["condition"] = path.condition;
  }
}

std::string status_table(const Json& reply) {
  std::string table;
  const auto add_row = [&](std::string_view name, std::string_view value) {
    table += sys::formatted("{}{:<18} {}", table.empty() ? "" : "\n", sys::printable(name),
                            sys::printable(value));
  };
  add_row("state", reply.at("state").get<std::string>());
  add_row("requested_watches", dump(reply.at("requested_watches")));
  for (const auto& [key, count] : kCounts) {
    add_row(key, dump(reply.at(key)));
  }
  for (const auto& [key, time] : kTimes) {
    add_row(key, text_at(reply, key).value_or("-"));
  }
  if (!reply.at("paths").empty()) table += '\n';
  for (const Json& entry : reply.at("paths")) {
    add_row(entry.at("condition").get<std::string>(), path_in(entry).value_or(""));
  }
  const Json& waiting = reply.at("waiting");
  if (!waiting.empty()) table += '\n';
  for (const Json& entry : waiting) {
    add_row("waiting", path_in(entry).value_or("") + ' ' + entry.at("reason").get<std::string>());
  }
  return table;
}

std::string text_of(const Json& reply) {
  if (reply.at("message_id") == "status") return status_table(reply);
  const auto message = reply.at("message").get<std::string>();
  if (reply.at("message_id") != "metrics") return sys::printable(message);
  std::string text;
  for (const std::string_view line : sys::split(message, '\n')) {
    if (line.empty()) continue;
    if (!text.empty()) text += '\n';
    text += sys::printable(line);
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
    return Reply{MessageId::BadRequest, R"(a request is one JSON object with a "command" string)"};
  }
  Request request;
  try {
    request.verb = verb_named(*command);
  } catch (const sys::Error& error) {
    return Reply{MessageId::UnknownCommand, error.what()};
  }
  const bool has_path = object.contains("path") || object.contains("path_hex");
  if (!needs_path(request.verb) && !(takes_path(request.verb) && has_path)) return request;
  request.path = path_in(object).value_or("");
  if (request.path.empty() || request.path.find('\0') != std::string::npos) {
    return Reply{MessageId::BadPath, *command + R"( needs a "path", or its bytes in "path_hex")"};
  }
  return request;
}

std::string encode_reply(const Reply& reply, std::string_view request_line) {
  Json object = parse_object(request_line);
  object["result"] = reply.ok() ? "ok" : "error";
  object["message_id"] = kMessageIds[static_cast<size_t>(reply.id)];
  object["message"] = reply.message;
  if (reply.status) put_status(object, *reply.status);
  return dump(object);
}

std::string encode_request(const Request& request) {
  Json object;
  object["command"] = kVerbs[static_cast<size_t>(request.verb)];
  if (!request.path.empty()) put_path(object, request.path);
  return dump(object);
}

Answer decode_reply(std::string_view line) {
  try {
    const Json reply = Json::parse(line);
    return {reply.at("result") == "ok", text_of(reply)};
  } catch (const Json::exception&) {
    throw sys::Error("the reply is not from a dirwatch");
  }
}

}  // namespace dirwatch
