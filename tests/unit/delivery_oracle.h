#pragma once

#include "deliver/options.h"
#include "fake_disk.h"

namespace dirwatch::test {

/// Knows each version of each file, and holds dirwatch to what dirwatch(7) promises of delivery.
class DeliveryOracle {
 public:
  using Handle = FakeDisk::Handle;

  /// What one command has seen.
  struct Reading {
    struct File {
      Handle node;
      uint64_t content;
    };
    std::vector<File> files{};
    std::string text{};
  };

  DeliveryOracle(FakeDisk& disk, DeliveryOptions options, bool has_leases)
      : disk_(disk), options_(std::move(options)), has_leases_(has_leases) {}

  // What others do.
  void on_version(const Handle& file);
  void on_closed(const Handle& file);
  void on_touch(const Handle& file);
  void on_renamed(const Handle& file, bool replaces);
  void on_withdrawn(const Handle& file) { files_.erase(file); }
  void allow_gaps() { has_gaps_ = true; }

  // What dirwatch does, and what happens to it.
  /// `input` is the command's stdin, if that is the file.
  Reading read(const std::vector<std::string>& paths, const Handle& input);
  void on_exit(const Reading& reading, bool has_succeeded);
  void on_destroy(const Handle& file);
  void on_error(std::string_view call);
  void on_crash();
  void on_start();

  /// The first broken promise. Each check throws if there is one.
  const std::string& breach() const { return breach_; }
  void note_breach(std::string breach);
  void check() const;
  void check_turns(const std::vector<std::string>& paths);
  /// With `is_tidy`, nothing may be left in the PATHs that was to be moved or deleted.
  void check_all_handled(bool is_tidy);
  bool lacks_companion(const Handle& file) const;

 private:
  struct Version {
    WallTime written{};
    int successes = 0;
    int excuses = 0;  ///< For running it again.
    bool was_tried = false;
    bool is_companion = false;
    bool shares_mtime = false;  ///< With the version before it.
  };

  void excuse(const Handle& file) { ++versions_[file->content].excuses; }
  void excuse_all();
  bool is_handled(uint64_t content);
  bool is_below(const std::string& directory, uint64_t content) const;
  void check_destination(const std::string& directory, bool needs_success);

  FakeDisk& disk_;
  const DeliveryOptions options_;
  const bool has_leases_;
  bool has_gaps_ = false;
  bool has_forgotten_ = false;  ///< A guess at a destination may not have been stored.
  bool has_erred_ = false;
  std::set<Handle> files_;  ///< Those that others have made, and not taken back.
  std::map<uint64_t, Version> versions_;
  std::map<Handle, WallTime> touched_;
  std::map<Handle, WallTime> mtimes_;
  std::set<Handle> blurred_;
  bool has_started_ = false;
  std::string breach_;
};

}  // namespace dirwatch::test
