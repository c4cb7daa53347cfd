#pragma once

#include <optional>
#include <unordered_map>

#include "watch/disk/stamper.h"

namespace dirwatch {

/// Finds where the symlinks below a PATH lead, and watches their ways. Links mostly come in numbers
/// and share their ways, so it remembers the directories and links that it has seen. It may block.
class LinkTracer {
 public:
  struct Trace {
    Link link;
    sys::FileInfo info;        ///< Of what it leads to, from after the watches were added.
    FileSystem file_system{};  ///< If that is a file.
    /// The watch that hears of that file, minus the errno value, or 0 if none was wanted.
    int watch = 0;
  };

  explicit LinkTracer(Kernel& kernel) : kernel_(kernel) {}

  /// Comes before the links of each directory. A directory on the way is watched before a name in
  /// it is looked up, so whatever changes the way afterwards sends an event. With a null plan,
  /// nothing is watched.
  void begin(const CrawlPlan* watching);
  /// `path` is the link's path below a PATH, and `real` its own place.
  Trace trace(const std::string& path, const std::string& real, sys::Cache cache = sys::Cache::Use);

 private:
  /// What was found at a path with no symlink in it.
  struct Node {
    sys::FileInfo info;
    std::string mount_point;
    std::string text{};  ///< Of a symlink.
    std::optional<FileSystem> file_system{};
    uint32_t mask = 0;
    int wd = 0;
  };

  Node look(const std::string& real);
  Node& directory(const std::string& real);
  const FileSystem& file_system_of(const std::string& real);
  int watch(const std::string& real, uint32_t mask);

  Kernel& kernel_;
  const CrawlPlan* watching_ = nullptr;
  std::unordered_map<std::string, Node> nodes_;
};

}  // namespace dirwatch
