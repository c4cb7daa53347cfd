#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "sys/clock.h"
#include "sys/inotify.h"

namespace dirwatch::compat {

using KernelEvents = std::deque<sys::InotifyEvent>;

constexpr uint32_t kOpenAndClose = IN_OPEN | IN_CLOSE_NOWRITE;
/// The events that a listing causes.
constexpr uint32_t kReads = kOpenAndClose | IN_ACCESS;

/// No watch has this descriptor.
constexpr int kNoParent = 0;

/// A name in a watched directory. It stays true when that directory is renamed, as a path would
/// not. With no parent, the name is a root's whole path, as it is printed.
struct Place {
  int parent = kNoParent;
  std::string name;

  std::strong_ordering operator<=>(const Place&) const = default;
};

struct Watch {
  Place place;
  bool is_initial = false;  ///< It was set up at the start.
  bool is_listed = false;   ///< Its sub-directories were looked for, and no event was lost since.
  /// If it was made before it could be watched, and not moved in: the birth time of the outermost
  /// directory that was made with it.
  std::optional<WallTime> made{};
};

/// The kernel's watches by descriptor, and where each is as of the last event handled. The disk
/// may be further on.
class WatchTree {
 public:
  /// Every watch listens for `mask`. Throws if the kernel refuses an instance.
  explicit WatchTree(uint32_t mask);
  ~WatchTree();

  int fd() const { return inotify_.fd(); }
  void read(KernelEvents& events);
  /// Keeps a look that this process has just taken out of the next read(). Events do not say who
  /// caused them, so one open and one close are taken away.
  void hide_own(const Place& place, uint32_t mask) { own_looks_[place] = mask; }

  /// Returns the descriptor for `path`, or minus the errno value. One that is new to the tree
  /// must be given to insert() or release().
  int acquire(const std::string& path, uint32_t extra_mask);
  void insert(int wd, const Watch& watch);
  /// Ends a kernel watch unless it is in the tree.
  void release(int wd);

  Watch* find(int wd);
  const std::set<int>& roots() { return children_[kNoParent]; }
  int root_of(int wd) const;
  /// Whether it is the directory `top`, or lies below that.
  bool is_within(int wd, int top) const;
  /// As it is printed: a sub-directory's ends in a slash. It is written over `text`, whose memory
  /// can so serve for many events.
  std::string path(int wd, std::string text = {}) const;
  std::string path(const Place& place) const;

  /// Which of the tree's directories `path` leads to on disk; 0 if none.
  int directory_at(const std::string& path);
  /// Whether its path still leads to it, as holds for the parent of a root too.
  bool is_in_place(int wd) { return wd == kNoParent || directory_at(path(wd)) == wd; }

  /// Must see every event of its watches, in order. Returns false at the one which shows that its
  /// directory has been moved to where nothing is watched.
  bool follow_moves(const sys::InotifyEvent& event);
  /// Does nothing if `to` lies inside the directory itself.
  void move(int wd, Place to);
  /// Ends the watch and all below it.
  void remove(int wd);
  /// Drops a watch that the kernel has ended. Those below it keep their paths, as roots.
  void forget(int wd);

  /// For a loss of events.
  void mark_all_unlisted();
  /// Removes the directories that a new listing of their parent did not lead to.
  void remove_unlisted();

 private:
  /// The rename of a sub-directory.
  struct Move {
    std::string name;
    uint32_t cookie = 0;
    Place to{};  ///< With no parent, until a watch has heard of the arrival.
  };

  sys::Inotify inotify_;
  uint32_t mask_;
  std::unordered_map<int, Watch> watches_;
  std::unordered_map<int, std::set<int>> children_;
  std::unordered_map<int, Move> latest_moves_;  ///< By the directory that was left.
  std::map<Place, uint32_t> own_looks_;         ///< The events that are still expected of each.
};

}  // namespace dirwatch::compat
