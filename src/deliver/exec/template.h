#pragma once

#include <vector>

#include "model/change.h"

namespace dirwatch::deliver {

/// A word of a command, or a file name, with `{}` and its like in it. What a placeholder brings is
/// never looked at again, so a name that has braces stays as it is.
class Template {
 public:
  enum class Dates : bool { No, Yes };

  explicit Template(std::string_view text, Dates dates = Dates::No);

  bool has_placeholders() const { return pieces_.size() > 1; }
  /// The text before the first placeholder; all of it, if there is none.
  const std::string& head() const { return pieces_.front().text; }
  /// `now` is for {date}.
  std::string expand(const Change& file, WallTime now = {}) const;

 private:
  /// Literal text, and then a placeholder unless it is the last piece.
  struct Piece {
    std::string text;
    std::string_view (*value_for)(const Change&) = nullptr;
    std::string date_format{};
  };

  std::vector<Piece> pieces_{1};
};

}  // namespace dirwatch::deliver
