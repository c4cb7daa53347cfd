#pragma once

#include <vector>

#include "model/change.h"

namespace dirwatch {

/// A word of a command, or an output name, with `{}` and its like in it. What a placeholder brings
/// is never looked at again, so a name that has braces stays as it is.
class Template {
 public:
  explicit Template(std::string_view text);

  bool has_placeholders() const { return pieces_.size() > 1; }
  bool starts_with_placeholder() const { return has_placeholders() && pieces_[0].text.empty(); }
  std::string expand(const Change& event) const;

 private:
  /// Literal text, and then a placeholder unless it is the last piece.
  struct Piece {
    std::string text;
    std::string_view (*value_for)(const Change&) = nullptr;
  };

  std::vector<Piece> pieces_{1};
};

}  // namespace dirwatch
