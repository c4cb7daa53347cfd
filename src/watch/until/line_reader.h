#pragma once

#include <list>
#include <map>

#include "watch/disk/kernel.h"
#include "watch/options.h"

namespace dirwatch {

/// Reads what has been added to files, and looks for a line that matches. It blocks, and is for one
/// job at a time. In each file, the first line that matches --until or --unless decides.
///
/// A position belongs to a file and not to its name, so a log that is rotated is not read again.
/// The latest files stay open, so that the last lines of one are found after its name has gone.
///
/// NUL bytes are where nothing has been written. A log that is truncated under its writer starts
/// with them, so they are no part of the line that follows. A log that is given its size first
/// ends with them, so reading stops before them.
class LineReader {
 public:
  using Name = std::pair<uint64_t, std::string>;  ///< The id of a PATH, and a path in it.
  /// A selected name under which something may have changed.
  struct Visit {
    uint64_t root = 0;
    std::string path;
    sys::Follow follow = sys::Follow::No;
    FileSystem file_system{};
    bool was_written = false;  ///< An event says so.
  };
  /// All that is known so far, by the ids of the PATHs.
  struct Result {
    std::map<uint64_t, std::string> lines{};
    /// The files that lack little, and what.
    std::map<Name, std::pair<Visit, std::string>> near_misses{};
    std::map<Name, Visit> absent{};  ///< Those of the last read() that have found no file.
    std::string failure{};           ///< Names the first line that has matched --unless.
  };

  /// If the options skip old lines, what the files hold at the first read() does not count.
  LineReader(std::shared_ptr<Kernel> kernel, WatchOptions options)
      : kernel_(std::move(kernel)), options_(std::move(options)) {}

  /// With `revisits`, it also looks at the files that are open or were near misses.
  Result read(std::vector<Visit> visits, bool revisits);

 private:
  using Identity = std::array<uint64_t, 3>;  ///< The PATH, the device and the file.

  /// How far a file has been read.
  struct Position {
    uint64_t offset = 0;
    uint64_t line_start = 0;
    std::string line{};        ///< What there is of the line that has begun, up to the limit.
    bool is_line_old = false;  ///< That line began before the start, and old lines are skipped.
    bool is_decided = false;   ///< A line has matched, so the rest is of no interest.
    std::string seam{};  ///< The last bytes before `offset`. If they change, it was truncated.
    uint64_t size = 0;   ///< When it was last read.
    WallTime ctime{};    ///< When all was read, if any later write must have another.
    std::optional<WallTime> old_mtime{};  ///< As long as it has only the lines that were skipped.
  };
  /// A file that has been visited.
  struct Known {
    Position position{};
    Visit latest{};                           ///< Where it was last found.
    std::optional<uint64_t> size_at_start{};  ///< If the first read() has found it.
  };
  struct Followed {
    Visit visit;
    std::unique_ptr<OpenFile> file{};
    Identity identity{};
  };

  bool is_done_with(uint64_t root) const;
  void visit(Visit visit);
  void skip_old_lines(Position& position, OpenFile& file, const sys::FileInfo& info);
  std::string_view why_unwanted(const Followed& followed, const sys::FileInfo& info);
  int read_on(Followed& followed, const sys::FileInfo& info);
  int read_up_to(uint64_t end, Position& position, Followed& followed);
  uint64_t end_of_text(OpenFile& file, uint64_t begin, uint64_t end);
  void scan(std::string_view text, Position& position, const Visit& visit);
  bool decides(std::string_view line, const Visit& visit);
  void close_oldest();
  void forget_lost_files();

  const std::shared_ptr<Kernel> kernel_;
  const WatchOptions options_;
  std::optional<WallTime> start_;  ///< Empty until the first read() is over.
  WallTime now_;
  bool revisits_ = false;
  bool has_warned_ = false;  ///< Of a line on which a pattern was cut off.
  std::map<Identity, Known> known_;
  size_t known_after_sweep_ = 0;
  std::list<Followed> open_;  ///< In the order of their last visits.
  std::vector<char> buffer_ = std::vector<char>(size_t{128} * 1024);
  Result result_;
};

}  // namespace dirwatch
