#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dirwatch {

/// A printf-style record format, taken apart once.
struct Format {
  /// Literal text, and then a field unless it is the last piece.
  struct Piece {
    std::string text;
    char conversion = 0;
    bool left_aligned = false;
    bool zero_padded = false;
    size_t width = 0;
    size_t precision = std::string::npos;
  };

  /// Throws if the format is bad.
  explicit Format(std::string_view format);

  bool has(char conversion) const;
  bool has_author() const { return has('i') || has('C') || has('u'); }

  std::vector<Piece> pieces{1};
};

}  // namespace dirwatch
