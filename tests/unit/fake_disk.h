#pragma once

#include <unistd.h>

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "model/stamp.h"
#include "sys/inotify.h"

namespace dirwatch::test {

/// A file system with inotify, as unhelpful as a real one may be: identical adjacent events merge,
/// the queue overflows, inode numbers are reused at once, and files are stamped by a coarse clock.
/// Paths are absolute. Only resolve() follows a symlink, and only one that symlink() has made.
class FakeDisk {
 public:
  struct Node {
    FileType type = FileType::File;
    uint64_t inode = 0;
    uint64_t size = 0;
    uint64_t holes = 0;
    WallTime birth{};
    WallTime mtime{};
    WallTime ctime{};
    uint64_t content = 0;  ///< Stands for its bytes: each write gives it a new number.
    uint32_t permissions = 0644;
    uint32_t owner = ::geteuid();
    std::string target{};  ///< Of a symlink.
    bool can_be_followed = false;
    bool starts_share = false;  ///< It and all below it are on another device, and send no events.
    int writers = 0;
    std::vector<uint32_t> events{};  ///< All that a watch on it would have had.
    Node* parent = nullptr;          ///< Null once it is unlinked.
    std::string name{};
    std::map<std::string, std::shared_ptr<Node>, std::less<>> children{};
    int wd = 0;
    uint32_t mask = 0;

    std::string path() const;
    bool is_on_share() const {
      return starts_share || (parent != nullptr && parent->is_on_share());
    }
    /// Whether it is a directory that nobody may read or search.
    bool is_shut() const { return type == FileType::Directory && permissions == 0; }
    sys::FileInfo info() const;
  };
  using Handle = std::shared_ptr<Node>;

  FakeDisk();

  Handle find(std::string_view path) const;
  /// The node, or why there is none.
  std::pair<Handle, int> resolve(std::string_view path, sys::Follow follow) const;
  /// The nodes below a directory, each before its children.
  std::vector<Handle> below(std::string_view path) const;

  // What other processes do. The caller sees to it that each is possible.
  void make_directory(const std::string& path);
  /// Creates or truncates.
  Handle open(const std::string& path);
  /// Opens a file that is there for writing, and leaves it as it is.
  Handle reopen(const std::string& path);
  void open_to_read(const Handle& file) { notify_parent(*file, IN_OPEN); }
  void close_reader(const Handle& file) { notify_parent(*file, IN_CLOSE_NOWRITE); }
  void write(const Handle& file, uint64_t size);
  void close(const Handle& file);
  void put(const std::string& path, uint64_t size = 1);
  /// A finished file, a symlink or a FIFO appears, as by link(2), symlink(2) or mkfifo(3).
  void link(const std::string& path, FileType type);
  void symlink(const std::string& path, const std::string& target);
  /// Sets the mtime alone, which the kernel reports as IN_MODIFY.
  void set_mtime(const std::string& path, WallTime mtime);
  /// Sets the atime too, as touch(1) does, which the kernel reports as IN_ATTRIB.
  void set_times(const std::string& path, WallTime time);
  void change_mode(const std::string& path, uint32_t permissions = 0644);
  void rename(const std::string& from, const std::string& to);
  void exchange(const std::string& a, const std::string& b);
  void remove_all(const std::string& path);

  int add_watch(const std::string& path, uint32_t mask);
  void remove_watch(int wd);
  uint64_t last_content() const { return last_content_; }
  size_t watches() const { return watches_.size(); }

  WallTime now{std::chrono::years(50)};
  FileSystem file_system;           ///< Times step by 10 ms, or by as much as its `mtimes` says.
  bool has_directory_times = true;  ///< If not, they stay as they were made.
  bool merges_opens = true;         ///< If not, no two opens come in one instant.
  std::deque<sys::InotifyEvent> queue;
  size_t queue_limit = 16384;
  size_t watch_limit = SIZE_MAX;

 private:
  WallTime tick() const;
  Handle create(const std::string& path, FileType type);
  void attach(const Handle& node, const std::string& path);
  void touch(Node& directory) const;
  void detach(const Handle& node);
  void destroy(const Handle& node);
  void notify_parent(Node& node, uint32_t mask, uint32_t cookie = 0);
  void notify(const Node& watched, uint32_t mask, uint32_t cookie = 0,
              const std::string& name = {});
  void enqueue(sys::InotifyEvent event);

  Handle root_;
  std::set<uint64_t> used_inodes_;
  std::map<int, Handle> watches_;
  uint64_t last_content_ = 0;
  int last_wd_ = 0;
  uint32_t last_cookie_ = 0;
};

}  // namespace dirwatch::test
