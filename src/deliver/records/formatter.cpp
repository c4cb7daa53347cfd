#include "deliver/records/formatter.h"

#include <algorithm>
#include <utility>

#include "deliver/records/json_object.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// The part of the event's path that a conversion stands for, if it stands for one.
std::optional<std::string_view> name_for(char conversion, const Change& event) {
  switch (conversion) {
    case 'p': return event.path;
    case 'P': return event.below();
    case 'f': return event.name();
    case 'd': return event.directory();
    case 'o': return event.from;
    case 'w': return sys::directory_prefix(event.path);
    default: return std::nullopt;
  }
}

bool has_name(const Author* author) {
  return author != nullptr && author->name;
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

void Formatter::append(std::string& out, const Receipt& receipt) {
  const Change& event = receipt.output ? *receipt.output : receipt.change;
  switch (options_.style) {
    case RecordStyle::Json: append_json(out, event, receipt); break;
    case RecordStyle::Csv: append_csv(out, event); break;
    case RecordStyle::Text: append_text(out, event, receipt); break;
    case RecordStyle::Long:
      // A rename is one line, which comes with the arrival.
      if (kRemoved.has(event.kind) && event.novelty == Novelty::Renamed) return;
      append_long(out, event, receipt.change.author.get());
  }
  out += options_.terminator;
}

bool Formatter::is_exact(const Change& event) const {
  if (options_.style == RecordStyle::Long) return sys::printable(event.path) == event.path;
  const auto is_escaped = [&](const Format::Piece& piece) {
    return name_for(piece.conversion, event).value_or("").find('\n') != kNone;
  };
  return options_.style != RecordStyle::Text || !in_lines_ ||
         std::ranges::none_of(format_.pieces, is_escaped);
}

void Formatter::append_line(std::string& out, std::string_view line) const {
  out.append(on_terminal_ ? sys::printable(line) : std::string(line)).append(options_.terminator);
}

void Formatter::append_marker(std::string& out) const {
  out += options_.style == RecordStyle::Json ? R"({"event":"SCAN_END"})" : "SCAN_END";
  // The format may bring its own end of record.
  const std::string& tail = format_.pieces.back().text;
  if (options_.terminator.empty() && (tail.ends_with('\n') || tail.ends_with('\0'))) {
    out += tail.back();
  }
  out += options_.terminator;
}

void Formatter::append_json(std::string& out, const Change& event, const Receipt& receipt) {
  const Author* author = receipt.change.author.get();
  const bool is_named = has_name(author);
  // JSON itself lets DEL and the C1 controls through.
  const auto could_steer = [](const std::string& path) { return sys::printable(path) != path; };
  JsonObject record(out, on_terminal_ && (could_steer(event.path) || could_steer(event.from) ||
                                          could_steer(receipt.moved_to) ||
                                          (is_named && could_steer(*author->name))));
  const Stamp& stamp = event.stamp;
  record.add_word("event", name_of(event.kind));
  record.add_path("path", event.path);
  record.add_text("directory", event.directory());
  record.add_text("name", event.name());
  record.add_word("type", name_of(event.type));
  record.add_number("size", stamp.size, stamp.known());
  record.add_number("mtime", epoch_seconds(stamp.mtime), stamp.known());
  if (options_.nanoseconds) {
    record.add_number("mtime_nsec", nanosecond_part(stamp.mtime), stamp.known());
  }
  if (options_.shows_access) {
    const sys::Access& access = event.status.access;
    const bool is_known = event.status.known();
    is_known ? record.add_word("mode", sys::formatted("{:04o}", access.permissions))
             : record.add_null("mode");
    record.add_number("uid", access.owner, is_known);
    record.add_number("gid", access.group, is_known);
  }
  record.add_word("time", iso_times_.text(event.time));
  record.add_word("change", name_of(event.reported_novelty()));
  if (!event.from.empty()) record.add_path("from", event.from);
  if (!receipt.batch.empty()) record.add_word("batch", receipt.batch);
  if (!receipt.moved_to.empty()) record.add_path("moved_to", receipt.moved_to);
  if (options_.shows_authors) {
    record.add_number("pid", author != nullptr ? author->pid : 0, author != nullptr);
    is_named ? record.add_text("process", *author->name) : record.add_null("process");
    record.add_number("process_uid", is_named ? author->uid : 0, is_named);
  }
  record.end();
}

void Formatter::append_text(std::string& out, const Change& event, const Receipt& receipt) {
  const Author* author = receipt.change.author.get();
  for (const Format::Piece& piece : format_.pieces) {
    if (!piece.text.empty()) out += piece.text;
    if (piece.conversion == 0) return;
    const size_t start = out.size();
    // A name is cut before it is escaped, and any other value after it is written.
    if (const auto name = name_for(piece.conversion, event)) {
      append_name(out, name->substr(0, piece.precision));
    } else if (piece.conversion == 'q') {
      append_quoted(out, std::string_view(event.path).substr(0, piece.precision));
    } else if (piece.conversion == 'C') {
      append_name(out, (has_name(author) ? *author->name : "-").substr(0, piece.precision));
    } else {
      append_value(out, piece.conversion, event, receipt);
      if (out.size() - start > piece.precision) out.resize(start + piece.precision);
    }
    const size_t size = out.size() - start;
    if (size >= piece.width) continue;
    out.insert(piece.left_aligned ? out.size() : start, piece.width - size,
               piece.zero_padded ? '0' : ' ');
  }
}

void Formatter::append_long(std::string& out, const Change& event, const Author* author) {
  // Who watches a terminal knows the day; who reads a log or a mail may not.
  const WallTime when = event.changed_at == WallTime{} ? event.time : event.changed_at;
  if (on_terminal_ && !options_.shows_dates && !options_.time_format &&
      sys::format_time(when, "%F") == sys::format_time(event.time, "%F")) {
    out += sys::format_time(when, "%T");
  } else {
    out += long_times_.text(when);
  }
  // In the order of Novelty: green, yellow, cyan, red, magenta and blue.
  constexpr std::array kColours = {32, 33, 36, 31, 35, 34};
  const Novelty novelty = event.reported_novelty();
  const bool has_colour = on_terminal_ && options_.allows_colour;
  const size_t width =
      name_of(options_.shows_access ? Novelty::Attributes : Novelty::Changed).size();
  const std::string_view change = name_of(novelty);
  out += "  ";
  if (has_colour) out += sys::formatted("\033[{}m", kColours[static_cast<size_t>(novelty)]);
  out.append(change).append(width - std::min(width, change.size()), ' ');
  if (has_colour) out += "\033[m";

  constexpr size_t kSizeColumn = 6;
  const std::string size =
      event.stamp.known() ? sys::short_size(static_cast<uint64_t>(event.stamp.size)) : "-";
  out.append(kSizeColumn - size.size(), ' ').append(size).append("  ");
  if (options_.shows_authors) {
    out += sys::formatted("{:16}  ", author != nullptr ? sys::printable(author->label()) : "-");
  }
  if (!event.from.empty()) {
    append_as_typed(out, event.from, event.type);
    out += " -> ";
  }
  append_as_typed(out, event.path, event.type);
  // A failure that was recalled from the state has no mode to show.
  if (event.kind == EventKind::Attrib && event.status.known()) {
    out += sys::formatted("  ({})", access_change(event.status.reported, event.status.access));
  }
}

/// The path, made printable, with the PATH that it is in spelled as on the command line.
void Formatter::append_as_typed(std::string& out, std::string_view path, FileType type) const {
  const size_t start = out.size();
  const auto& typed = options_.typed_paths;
  std::string_view top = path;
  auto found = typed.find(top);
  while (found == typed.end() && top != "/") found = typed.find(top = sys::parent_of(top));
  if (found != typed.end()) {
    out += found->second;
    path.remove_prefix(top == "/" || top == path ? top.size() : top.size() + 1);
    if (!path.empty() && !out.ends_with('/')) out += '/';
  }
  out += path;
  if (const auto text = std::string_view(out).substr(start); !sys::is_plain(text)) {
    out.replace(start, kNone, sys::printable(text));
  }
  if (type == FileType::Directory) out += '/';
}

void Formatter::append_csv(std::string& out, const Change& event) {
  out.append(name_of(event.kind)) += ',';
  if (sys::is_plain(event.path, ',', '"')) {
    out += event.path;
  } else if (const std::string path = on_terminal_ ? sys::printable(event.path) : event.path;
             path.find_first_of(",\"\r\n") == kNone) {
    out += path;
  } else {
    out += '"' + sys::replaced(path, '"', "\"\"") + '"';
  }
  (out += ',') += std::to_string(event.stamp.size_or_zero());
  (out += ',') += sys::epoch_time(event.stamp.mtime, options_.nanoseconds);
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

void Formatter::append_value(std::string& out, char conversion, const Change& event,
                             const Receipt& receipt) {
  const Author* author = receipt.change.author.get();
  const Stamp& stamp = event.stamp;
  switch (conversion) {
    case 'e': out += name_of(event.kind); break;
    case 'c': out += name_of(event.reported_novelty()); break;
    case 's': out += std::to_string(stamp.size_or_zero()); break;
    case 't': out += sys::epoch_time(stamp.mtime, options_.nanoseconds); break;
    case 'M': out += mtimes_.text(stamp.mtime); break;
    case 'T': out += event_times_.text(event.time); break;
    case 'R': out += std::to_string(counts_.requested_paths()); break;
    case 'A': out += std::to_string(counts_.available_paths()); break;
    case 'i': out += author != nullptr ? std::to_string(author->pid) : "-"; break;
    case 'u': out += has_name(author) ? std::to_string(author->uid) : "-"; break;
    default: out += receipt.batch;
  }
}

}  // namespace dirwatch
