#include "deliver/records/json_record.h"

#include <nlohmann/json.hpp>

#include "sys/calendar.h"
#include "sys/text.h"

namespace dirwatch {

std::string json_record(const Change& event, std::string_view label, bool nanoseconds,
                        bool on_terminal) {
  using Json = nlohmann::ordered_json;
  Json record;
  record["event"] = name_of(event.kind);
  if (event.kind == EventKind::ScanEnd) return record.dump();

  const Stamp& stamp = event.stamp;
  const auto if_known = [&](int64_t value) { return stamp.known() ? Json(value) : Json(); };
  record["path"] = event.path;
  if (!sys::is_utf8(event.path)) record["path_hex"] = sys::to_hex(event.path);
  record["directory"] = event.directory();
  record["name"] = event.name();
  record["type"] = name_of(event.type);
  record["size"] = if_known(stamp.size);
  record["mtime"] = if_known(epoch_seconds(stamp.mtime));
  if (nanoseconds) record["mtime_nsec"] = if_known(nanosecond_part(stamp.mtime));
  record["time"] = sys::iso_time(event.time, nanoseconds);
  if (!label.empty()) record["batch"] = label;
  // JSON itself lets DEL and the C1 controls through.
  const bool only_ascii = on_terminal && sys::printable(event.path) != event.path;
  return record.dump(-1, ' ', only_ascii, Json::error_handler_t::replace);
}

}  // namespace dirwatch
