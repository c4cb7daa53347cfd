#pragma once

#include <functional>
#include <map>
#include <vector>

#include "model/change.h"

namespace dirwatch {

/// The sums of --top: what has become of the files directly in each directory. It keeps nothing for
/// single files, since each change brings the size that its file had before.
class Tally {
 public:
  /// The file that stands for a row. One that is there goes before one that has been removed.
  struct Largest {
    std::string path{};
    bool is_there = false;
    int64_t size = -1;
    std::shared_ptr<const Author> author{};
  };
  struct Row {
    int64_t bytes = 0;
    int64_t added = 0;
    int64_t changed = 0;  ///< A file that keeps changing counts once, and a new one not at all.
    int64_t removed = 0;
    int64_t recent_bytes = 0;  ///< Since the last measure_rates().
    double rate = 0;           ///< Bytes a second, before that.
    Largest file{};

    uint64_t magnitude() const;
    void add(const Row& other);
  };
  using Rows = std::map<std::string, Row, std::less<>>;

  void add(const Change& change);
  /// Has the row of each directory that is gone join that of the nearest one above it.
  void fold(const std::function<bool(std::string_view directory)>& exists);
  /// Ends a period of this length, and begins the next.
  void measure_rates(Duration period);

  size_t size() const { return rows_.size(); }
  Row total() const;
  /// Up to `limit` rows, with the greatest change first, up or down.
  std::vector<const Rows::value_type*> ranked(size_t limit) const;

 private:
  Row& row_of(std::string_view directory);

  Rows rows_;
};

}  // namespace dirwatch
