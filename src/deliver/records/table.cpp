#include "deliver/records/table.h"

#include <algorithm>
#include <cmath>

#include "deliver/records/json_object.h"
#include "sys/text.h"

namespace dirwatch {
namespace {

struct Column {
  enum Kind : uint8_t {
    Number,
    Bar,
    Name,  ///< It gives way if the window is too narrow.
  };

  Kind kind;
  std::vector<std::string> cells{};  ///< The title, the rows and the total.
  size_t width = 0;
};

std::string signed_size(double bytes) {
  const auto size = static_cast<uint64_t>(std::abs(bytes));
  return (size == 0 ? "" : bytes > 0 ? "+" : "-") + sys::short_size(size);
}

/// The row's file may lie in a directory that has been removed since.
std::string file_in(std::string_view directory, const Tally::Row& row) {
  return row.file.path.empty() ? "" : row.file.path.substr(sys::join(directory, "").size());
}

/// Only a live table has room for rates and bars, and only it has a `longest_bar`.
std::vector<Column> columns_of(const Tally& tally, size_t limit, size_t longest_bar) {
  using enum Column::Kind;
  const bool is_live = longest_bar > 0;
  std::vector<Column> columns{{Number}, {Number}, {Bar},  {Number}, {Number},
                              {Number}, {Name},   {Name}, {Name}};
  const auto add_line = [&](const std::vector<std::string>& cells) {
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::string& cell = columns[i].cells.emplace_back(sys::printable(cells[i]));
      columns[i].width = std::max(columns[i].width, sys::display_width(cell));
    }
  };
  const auto add_row = [&](const std::string& name, const Tally::Row& row, double share,
                           const std::string& process) {
    const auto bar = static_cast<size_t>(std::ceil(share * static_cast<double>(longest_bar)));
    add_line({signed_size(static_cast<double>(row.bytes)), signed_size(row.rate),
              std::string(bar, row.bytes > 0 ? '#' : '-'), std::to_string(row.added),
              std::to_string(row.changed), std::to_string(row.removed), name, file_in(name, row),
              process});
  };

  add_line({"BYTES", " /SEC", std::string(longest_bar, ' '), "NEW", is_live ? "CHG" : "CHANGED",
            is_live ? "DEL" : "REMOVED", "DIRECTORY", "FILE", "PROCESS"});
  double greatest = 1;  // That of the first row.
  bool has_authors = false;
  for (const auto* it : tally.ranked(limit)) {
    const auto& [directory, row] = *it;
    const auto magnitude = static_cast<double>(row.magnitude());
    greatest = std::max(greatest, magnitude);
    has_authors = has_authors || row.file.author;
    add_row(directory, row, magnitude / greatest, row.file.author ? row.file.author->label() : "-");
  }
  add_row(limit < tally.size() ? sys::formatted("total of {}", tally.size()) : "total",
          tally.total(), 0, "");
  if (!has_authors) columns.pop_back();
  if (!is_live) columns.erase(columns.begin() + 1, columns.begin() + 3);
  return columns;
}

/// Takes from the widest column of names, until they all fit or none can give any more.
void narrow(std::vector<Column>& columns, size_t room) {
  constexpr size_t kNarrowest = 9;
  size_t width = 0;
  for (const Column& column : columns) width += column.width;
  for (; width > room; --width) {
    Column& widest = *std::ranges::max_element(
        columns, {}, [](const Column& it) { return it.kind == Column::Name ? it.width : 0; });
    if (widest.width <= kNarrowest) return;
    --widest.width;
  }
}

/// A name that is too long keeps its end, which says the most.
std::string fitted(const Column& column, std::string_view cell) {
  size_t width = sys::display_width(cell);
  const std::string_view cut = width > column.width ? ".." : "";
  for (width += cut.size(); width > column.width; cell.remove_prefix(sys::utf8_length(cell))) {
    width -= sys::display_width(cell.substr(0, sys::utf8_length(cell)));
  }
  std::string text = std::string(cut).append(cell);
  return text.insert(column.kind == Column::Number ? 0 : text.size(), column.width - width, ' ');
}

std::string text_of(const std::vector<Column>& columns, size_t gap, bool has_colour) {
  std::string text;
  for (size_t at = 0, lines = columns.front().cells.size(); at < lines; ++at) {
    std::string line;
    const bool is_row = at > 0 && at + 1 < lines;
    for (const Column& column : columns) {
      const std::string cell = fitted(column, column.cells[at]);
      // What fills the disk is red, and what frees it green.
      line += has_colour && is_row && column.kind == Column::Bar
                  ? sys::formatted("\033[{}m{}\033[m", cell.starts_with('#') ? 31 : 32, cell)
                  : cell;
      line.append(gap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += has_colour && !is_row ? sys::formatted("\033[1m{}\033[m\n", line) : line + '\n';
  }
  return text;
}

}  // namespace

std::string plain_table(const Tally& tally) {
  constexpr size_t kRows = 20;
  return tally.size() == 0 ? "" : text_of(columns_of(tally, kRows, 0), 2, false);
}

std::string live_table(const Tally& tally, sys::WindowSize window, bool has_colour) {
  constexpr size_t kOtherLines = 3;
  constexpr size_t kWideWindow = 100;
  std::vector<Column> columns = columns_of(
      tally, window.lines - std::min(window.lines, kOtherLines), window.columns / 12 + 1);
  const size_t gap = window.columns < kWideWindow ? 1 : 2;
  narrow(columns, window.columns - std::min(window.columns, gap * columns.size()));
  return text_of(columns, gap, has_colour);
}

std::string json_table(const Tally& tally) {
  std::string text;
  for (const auto* it : tally.ranked(SIZE_MAX)) {
    const auto& [directory, row] = *it;
    // JSON itself lets DEL and the C1 controls through to a terminal, unless it is all ASCII.
    JsonObject object(text, true);
    object.add_path("directory", directory);
    object.add_number("bytes", row.bytes);
    object.add_number("new", row.added);
    object.add_number("changed", row.changed);
    object.add_number("removed", row.removed);
    object.add_path("file", file_in(directory, row));
    const Author* author = row.file.author.get();
    author != nullptr && author->name ? object.add_text("process", *author->name)
                                      : object.add_null("process");
    object.end();
    text += '\n';
  }
  return text;
}

}  // namespace dirwatch
