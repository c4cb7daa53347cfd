#include "deliver/records/formatter.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "sys/calendar.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// The part of the event's path that a conversion stands for, if it stands for one.
std::optional<std::string_view> name_for(char conversion, const Change& event) {
  switch (conversion) {
    case 'p':
    case 'q': return event.path;
    case 'P': return event.below();
    case 'f': return event.name();
    case 'd': return event.directory();
    case 'o': return event.from;
    case 'w': return sys::directory_prefix(event.path);
    default: return std::nullopt;
  }
}

/// "mode 0644 -> 4777, uid 0 -> 1000".
std::string access_change(const sys::Access& before, const sys::Access& now) {
  std::string text;
  if (before.permissions != now.permissions) {
    text = sys::formatted(", mode {:04o} -> {:04o}", before.permissions, now.permissions);
  }
  if (before.owner != now.owner) text += sys::formatted(", uid {} -> {}", before.owner, now.owner);
  if (before.group != now.group) text += sys::formatted(", gid {} -> {}", before.group, now.group);
  return text.erase(0, 2);
}

}  // namespace

Formatter::Formatter(const RecordOptions& options, const PathCounts& counts, bool on_terminal)
    : options_(options),
      counts_(counts),
      format_(options.format),
      on_terminal_(on_terminal),
      in_lines_((format_.pieces().back().text + options.terminator).ends_with('\n')) {}

void Formatter::append(std::string& out, const Receipt& receipt) {
  const Change& event = receipt.output ? *receipt.output : receipt.change;
  switch (options_.style) {
    case RecordStyle::Json: append_json(out, event, receipt); break;
    case RecordStyle::Csv: append_csv(out, event); break;
    case RecordStyle::Text: append_text(out, event, receipt.batch); break;
    case RecordStyle::Long:
      // A rename is one line, which comes with the arrival.
      if (kRemoved.has(event.kind) && event.novelty == Novelty::Renamed) return;
      append_long(out, event);
  }
  out += options_.terminator;
}

bool Formatter::is_exact(const Change& event) const {
  if (options_.style == RecordStyle::Long) return sys::printable(event.path) == event.path;
  const auto is_escaped = [&](const Format::Piece& piece) {
    const char conversion = piece.field ? piece.field->conversion : 'q';
    return conversion != 'q' && name_for(conversion, event).value_or("").find('\n') != kNone;
  };
  return options_.style != RecordStyle::Text || !in_lines_ ||
         std::ranges::none_of(format_.pieces(), is_escaped);
}

void Formatter::append_line(std::string& out, std::string_view line) const {
  out.append(on_terminal_ ? sys::printable(line) : std::string(line)).append(options_.terminator);
}

void Formatter::append_marker(std::string& out) const {
  out += options_.style == RecordStyle::Json ? R"({"event":"SCAN_END"})" : "SCAN_END";
  // The format may bring its own end of record.
  const std::string& tail = format_.pieces().back().text;
  if (options_.terminator.empty() && (tail.ends_with('\n') || tail.ends_with('\0'))) {
    out += tail.back();
  }
  out += options_.terminator;
}

void Formatter::append_json(std::string& out, const Change& event, const Receipt& receipt) const {
  using Json = nlohmann::ordered_json;
  Json record;
  bool only_ascii = false;
  const auto put_path = [&](const std::string& key, const std::string& path) {
    record[key] = path;
    if (!sys::is_utf8(path)) record[key + "_hex"] = sys::to_hex(path);
    // JSON itself lets DEL and the C1 controls through.
    only_ascii = only_ascii || (on_terminal_ && sys::printable(path) != path);
  };
  const Stamp& stamp = event.stamp;
  const auto if_known = [&](int64_t value) { return stamp.known() ? Json(value) : Json(); };
  record["event"] = name_of(event.kind);
  put_path("path", event.path);
  record["directory"] = event.directory();
  record["name"] = event.name();
  record["type"] = name_of(event.type);
  record["size"] = if_known(stamp.size);
  record["mtime"] = if_known(epoch_seconds(stamp.mtime));
  if (options_.nanoseconds) record["mtime_nsec"] = if_known(nanosecond_part(stamp.mtime));
  if (options_.shows_access) {
    const sys::Access& access = event.status.access;
    const bool is_known = event.status.known();
    record["mode"] = is_known ? Json(sys::formatted("{:04o}", access.permissions)) : Json();
    record["uid"] = is_known ? Json(access.owner) : Json();
    record["gid"] = is_known ? Json(access.group) : Json();
  }
  record["time"] = sys::iso_time(event.time, options_.nanoseconds);
  record["change"] = name_of(event.reported_novelty());
  if (!event.from.empty()) put_path("from", event.from);
  if (!receipt.batch.empty()) record["batch"] = receipt.batch;
  if (!receipt.moved_to.empty()) put_path("moved_to", receipt.moved_to);
  out += record.dump(-1, ' ', only_ascii, Json::error_handler_t::replace);
}

void Formatter::append_text(std::string& out, const Change& event, std::string_view label) {
  for (const auto& [text, field] : format_.pieces()) {
    out += text;
    if (!field) continue;
    const size_t start = out.size();
    const size_t longest = field->precision.value_or(kNone);
    if (const auto name = name_for(field->conversion, event); !name) {
      out.append(value_of(field->conversion, event, label), 0, longest);
    } else if (field->conversion == 'q') {
      append_quoted(out, name->substr(0, longest));
    } else {
      append_name(out, name->substr(0, longest));
    }
    field->pad(out, start);
  }
}

void Formatter::append_long(std::string& out, const Change& event) const {
  // In the order of Novelty: green, yellow, cyan, red, magenta and blue.
  constexpr std::array kColours = {32, 33, 36, 31, 35, 34};
  const Novelty novelty = event.reported_novelty();
  std::string change = sys::formatted(
      "{:{}}", name_of(novelty),
      name_of(options_.shows_access ? Novelty::Attributes : Novelty::Changed).size());
  if (on_terminal_ && options_.allows_colour) {
    change = sys::formatted("\033[{}m{}\033[m", kColours[static_cast<size_t>(novelty)], change);
  }
  // Who watches a terminal knows the day; who reads a log or a mail may not.
  const WallTime when = event.changed_at == WallTime{} ? event.time : event.changed_at;
  const bool is_today = on_terminal_ && !options_.shows_dates &&
                        sys::format_time(when, "%F") == sys::format_time(event.time, "%F");
  const std::string time =
      sys::format_time(when, options_.time_format.value_or(is_today ? "%T" : "%F %T"));
  const std::string size =
      event.stamp.known() ? sys::short_size(static_cast<uint64_t>(event.stamp.size)) : "-";
  const std::string_view slash = event.type == FileType::Directory ? "/" : "";
  out += sys::formatted("{}  {}  {:>4}  ", time, change, size);
  if (!event.from.empty()) out += sys::formatted("{}{} -> ", as_typed(event.from), slash);
  out.append(as_typed(event.path)).append(slash);
  // A failure that was recalled from the state has no mode to show.
  if (event.kind == EventKind::Attrib && event.status.known()) {
    out += sys::formatted("  ({})", access_change(event.status.reported, event.status.access));
  }
}

/// The path, made printable, with the PATH that it is in spelled as on the command line.
std::string Formatter::as_typed(std::string_view path) const {
  for (std::string_view top = path;; top = sys::parent_of(top)) {
    if (const auto found = options_.typed_paths.find(top); found != options_.typed_paths.end()) {
      if (top == path) return sys::printable(found->second);
      return sys::printable(sys::join(found->second, path.substr(sys::join(top, "").size())));
    }
    if (top == "/") return sys::printable(path);
  }
}

void Formatter::append_csv(std::string& out, const Change& event) const {
  std::string path = on_terminal_ ? sys::printable(event.path) : event.path;
  if (path.find_first_of(",\"\r\n") != kNone) path = '"' + sys::replaced(path, '"', "\"\"") + '"';
  out += sys::formatted("{},{},{},{}", name_of(event.kind), path, value_of('s', event, {}),
                        value_of('t', event, {}));
}

void Formatter::append_name(std::string& out, std::string_view name) {
  const bool breaks_line = in_lines_ && name.find('\n') != kNone;
  if (breaks_line && !std::exchange(told_of_newlines_, true)) {
    sys::log("a newline in a name is printed as \\n; -0 and --json give exact names");
  }
  if (on_terminal_) {
    out += sys::printable(name);
  } else if (breaks_line) {
    out += sys::replaced(name, '\n', "\\n");
  } else {
    out += name;
  }
}

void Formatter::append_quoted(std::string& out, std::string_view name) const {
  if (on_terminal_ ? sys::printable(name) != name : in_lines_ && name.find('\n') != kNone) {
    // With no quote inside, this is harmless even in a shell that does not know $'...'.
    out += "$'";
    for (const char c : name) {
      out += sys::is_plain_in_shell(c) ? std::string(1, c)
                                       : sys::formatted("\\{:03o}", static_cast<unsigned char>(c));
    }
    out += '\'';
  } else if (!name.empty()) {
    out += sys::shell_quoted(name);
  }
}

std::string Formatter::value_of(char conversion, const Change& event,
                                std::string_view label) const {
  switch (conversion) {
    case 'e': return std::string(name_of(event.kind));
    case 'c': return std::string(name_of(event.reported_novelty()));
    case 's': return std::to_string(event.stamp.size_or_zero());
    case 't': return sys::epoch_time(event.stamp.mtime, options_.nanoseconds);
    case 'M': return calendar_time(event.stamp.mtime);
    case 'T': return calendar_time(event.time);
    case 'R': return std::to_string(counts_.requested_paths());
    case 'A': return std::to_string(counts_.available_paths());
    default: return std::string(label);
  }
}

std::string Formatter::calendar_time(WallTime time) const {
  return options_.time_format ? sys::format_time(time, *options_.time_format)
                              : sys::iso_time(time, options_.nanoseconds);
}

}  // namespace dirwatch
