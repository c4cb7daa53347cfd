#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dirwatch {

/// A printf-style record format, taken apart once.
class Format {
 public:
  static constexpr size_t kWidest = 4096;

  struct Field {
    char conversion = 0;
    bool left_aligned = false;
    bool zero_padded = false;
    size_t width = 0;
    std::optional<size_t> precision{};

    /// Pads what was appended to `text` from `start` on.
    void pad(std::string& text, size_t start) const;
  };

  /// Literal text, and then a field unless it is the last piece.
  struct Piece {
    std::string text;
    std::optional<Field> field{};
  };

  /// Throws if the format is bad.
  explicit Format(std::string_view format);

  const std::vector<Piece>& pieces() const { return pieces_; }
  bool has(char conversion) const;
  bool has_author() const { return has('i') || has('C') || has('u'); }

 private:
  void take_escape(std::string_view& rest);
  void take_conversion(std::string_view& rest);

  std::vector<Piece> pieces_{1};
};

}  // namespace dirwatch
