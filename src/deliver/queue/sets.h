#pragma once

#include <unordered_set>

#include "deliver/files/companions.h"
#include "deliver/listener.h"

namespace dirwatch::deliver {

/// What is known of companions and of the files in folders. Neither gets work of its own: a
/// companion wakes the paths that wait for it, and a file in a folder stands for that folder.
class Sets {
 public:
  Sets(const SetOptions& options, const Companions& companions, DeliveryListener& listener,
       const std::vector<CompanionUse>& earlier);

  /// Takes note of a change to a companion. Returns the paths that were waiting for it.
  /// `is_to_leave` is whether it is there only until a file takes it along.
  std::unordered_set<std::string> note_companion(const Entry& entry, bool is_to_leave);
  /// For a companion that has left with its file.
  void note_gone(const std::string& path);
  /// Takes note that a file has succeeded, in a job that began at a value of news().
  void note_uses(const std::vector<CompanionUse>& uses, uint64_t since);
  /// The oldest companions that should have left with a file, and have none.
  std::vector<Obstacle> lone_companions(size_t limit) const;
  /// Takes note that a file has come that needs its companions, or has no more need of them.
  void note_user(const Change& file, bool needs_them);
  /// The file's companions, each with what the watcher has reported of it.
  std::vector<Companions::Companion> companions_of(const Change& file) const;
  /// Has a path wait for a companion. Returns whether that has come since a value of news().
  bool await(const std::string& path, const std::string& companion, uint64_t since);
  /// It grows with each note_companion().
  uint64_t news() const { return news_; }

  /// The folder that the file is part of, if that is a unit.
  std::optional<Change> folder_of(const Change& file) const;
  bool has_members(const std::string& folder) const { return members_.contains(folder); }
  /// Keeps a file's change until its folder has been handled.
  void add_member(const std::string& folder, Entry&& entry);
  /// Gives up those that were added up to a value of news().
  std::vector<Entry> take_members(const std::string& folder, uint64_t until);
  /// The event for a folder that turns out to be gone, if files that it was reported with have
  /// left.
  std::optional<Change> take_removal(const Change& folder);

 private:
  struct Known {
    Stamp stamp{};  ///< Unknown unless it has been reported, and not removed since.
    bool is_guess = true;
    bool is_to_leave = false;
    WallTime since{};
    /// The values of news() when it was last reported, when it was last seen to be written or
    /// removed, and when it last got a new mtime and nothing else.
    uint64_t news = 0;
    uint64_t renewed = 0;
    uint64_t restamped = 0;
    std::unordered_set<std::string> users{};
    std::unordered_set<std::string> waiting{};
    std::unordered_map<std::string, CompanionUse> uses{};  ///< By file.

    bool was_used_as_other_than(uint64_t version) const {
      return !uses.empty() && uses.begin()->second.version != version;
    }
  };

  void renew(Known& known);
  void drop_if_unused(const std::string& companion);

  const SetOptions& options_;
  const Companions& companions_;
  DeliveryListener& listener_;
  std::unordered_map<std::string, Known> known_;
  std::unordered_map<std::string, std::unordered_map<std::string, Entry>> members_;
  std::unordered_map<std::string, EventKind> removals_;  ///< By folder.
  uint64_t news_ = 0;
};

}  // namespace dirwatch::deliver
