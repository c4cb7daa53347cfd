#include "state/listing.h"

#include <nlohmann/json.hpp>

#include "state/store.h"
#include "sys/calendar.h"
#include "sys/text.h"

namespace dirwatch {
namespace {

std::string_view outcome_name(const Receipt& receipt) {
  return receipt.outcome == Receipt::Outcome::Failed ? "failed" : "done";
}

std::string json_line(const Receipt& receipt) {
  using Json = nlohmann::ordered_json;
  Json row;
  const auto put_path = [&](const std::string& key, const std::string& path) {
    row[key] = path.empty() ? Json() : Json(path);
    if (!sys::is_utf8(path)) row[key + "_hex"] = sys::to_hex(path);
  };
  row["time"] = sys::iso_time(receipt.time, false);
  put_path("path", receipt.change.path);
  row["outcome"] = outcome_name(receipt);
  row["error"] = receipt.error.empty() ? Json() : Json(receipt.error);
  row["stderr"] = receipt.stderr_tail.empty() ? Json() : Json(receipt.stderr_tail);
  row["exit"] = receipt.exit_status ? Json(*receipt.exit_status) : Json();
  row["attempts"] = receipt.attempts;
  row["seconds"] = in_seconds(receipt.took);
  put_path("moved_to", receipt.moved_to);
  // In ASCII, since JSON itself lets through controls that could steer a terminal.
  return row.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

/// A file may have been thrown away while no dirwatch ran. A directory that is missing may be an
/// unmounted one, and proves nothing.
bool has_left(const Receipt& failure) {
  const std::string& place = failure.moved_to;
  return !place.empty() && sys::stat_path(place, sys::Follow::No).error == ENOENT &&
         sys::stat_path(std::string(sys::parent_of(place)), sys::Follow::Yes).error == 0;
}

std::string table_line(const auto& time, const auto& outcome, const auto& attempts,
                       const auto& seconds, std::string_view file) {
  return sys::formatted("{:<19}  {:<7}  {:>5}  {:>8}  {}\n", time, outcome, attempts, seconds,
                        sys::printable(file));
}

std::string table_line(const Receipt& receipt) {
  std::string file = receipt.change.path;
  if (!receipt.moved_to.empty()) file += " -> " + receipt.moved_to;
  const std::string_view said = sys::trimmed(receipt.stderr_tail);
  const std::string_view last_line = said.substr(said.find_last_of("\r\n") + 1);
  if (!receipt.error.empty()) {
    file += sys::formatted("  ({}{}{})", receipt.error, last_line.empty() ? "" : ": ", last_line);
  }
  return table_line(sys::format_time(receipt.time, "%F %T"), outcome_name(receipt),
                    receipt.attempts, sys::formatted("{:.3f}", in_seconds(receipt.took)), file);
}

}  // namespace

void print_list(const std::string& state_file, List list, bool as_json) {
  Store store(state_file, Store::Access::Copy);
  std::vector<Receipt> entries = list == List::Failed ? store.failures() : store.history();
  if (list == List::Failed) std::erase_if(entries, has_left);
  std::string text;
  // With nothing to list there is no heading either, so that cron has nothing to mail.
  if (!as_json && !entries.empty()) {
    text = table_line("TIME", "OUTCOME", "TRIES", "SECONDS", "FILE");
  }
  for (const Receipt& entry : entries) text += as_json ? json_line(entry) : table_line(entry);
  sys::print(text);
}

}  // namespace dirwatch
