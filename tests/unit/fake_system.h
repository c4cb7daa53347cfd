#pragma once

#include "deliver/work/actions.h"
#include "fake_kernel.h"

namespace dirwatch::test {

/// One dirwatch's file operations on a FakeDisk. Each directory at the top is a mount of its own.
class FakeFiles final : public deliver::FileOps {
 public:
  using Handle = FakeDisk::Handle;
  struct Locked {
    Handle node;
    int fd;
    Range range;
    bool is_shared;
  };
  /// The dirwatches on a disk share this.
  using Locks = std::vector<Locked>;

  FakeFiles(FakeKernel& kernel, Locks& locks, uint32_t instance)
      : FileOps(instance), kernel_(kernel), disk_(kernel.disk), locks_(locks) {}

  /// Called before each operation, with its name. An errno value other than 0 makes that fail.
  std::function<int(std::string_view call)> interfere = [](std::string_view) { return 0; };
  /// Told before a file loses its last name.
  std::function<void(const Handle&)> on_destroy = [](const Handle&) {};
  /// Told of each file or directory whose details are asked for.
  std::function<void(const Handle&)> on_look = [](const Handle&) {};
  /// Told of each file that is opened or changed, and of each directory that is changed or listed.
  std::function<void(const Handle&)> on_access = [](const Handle&) {};
  std::function<void(const Handle&)> on_create = [](const Handle&) {};
  std::function<void(const Handle&)> on_sync = [](const Handle&) {};
  std::function<void(const Handle& from, const Handle& to)> on_copy = [](auto&, auto&) {};
  std::function<void(const Handle&, const std::string& to)> on_rename = [](auto&, auto&) {};
  /// Whether there is no room for a new name at that path.
  std::function<bool(const std::string&)> is_full = [](const std::string&) { return false; };
  /// Whether the file at that path may not be renamed.
  std::function<bool(const std::string&)> is_stuck = [](const std::string&) { return false; };
  bool lacks_noreplace = false;

  /// From here on, nothing that this dirwatch does has any effect.
  void die();
  bool is_dead() const { return is_dead_; }
  Handle node_of(int fd) const { return open_.at(fd).node; }
  const std::string& text_of(int fd) const { return open_.at(fd).text; }

  int open(int directory, const std::string& name, int flags, mode_t mode) override;
  int open_scratch() override { return -ENOSPC; }
  int open_text(std::string_view content) override;
  int close(int fd) override;
  sys::FileInfo stat(int directory, const std::string& name, sys::Follow follow) override;
  sys::Probe probe(int directory, const std::string& name, sys::Follow follow) override;
  std::unique_ptr<deliver::FileWatch> watch(int directory, const std::string& name,
                                            sys::Follow follow) override;
  int list(int directory, std::vector<std::string>& names) override;
  std::string read_link(int directory, const std::string& name) override;
  std::string real_path(const std::string& path) override { return path; }
  bool is_remote(int /*fd*/) override { return false; }
  int check_writable(int /*directory*/) override { return -enter("access"); }
  int make_directory(int directory, const std::string& name, mode_t mode) override;
  int make_symlink(int directory, const std::string& name, const std::string& target,
                   WallTime mtime) override;
  int rename(int directory, const std::string& name, int to, const std::string& new_name,
             unsigned flags) override;
  int link(int, const std::string&, int, const std::string&) override { return -EPERM; }
  int unlink(int directory, const std::string& name, int flags) override;
  int copy(int from, int to, const std::atomic<bool>& cancelled) override;
  int compare(int one, int other) override;
  void copy_attributes(int from, int to, Owner owner) override;
  void set_mode(int /*fd*/, mode_t /*mode*/) override {}
  int set_mtime(int fd, WallTime mtime) override;
  int check_room(int /*fd*/) override { return -enter("room"); }
  void start_sync(int /*fd*/) override {}
  int sync(int fd) override;
  int lock(int fd, Lock lock, Range range) override;
  bool is_locked(int fd) override;
  WallTime now() override { return disk_.now; }
  void pause(Duration duration) override { disk_.now += duration; }

 private:
  struct Open {
    Handle node{};
    bool writes = false;
    bool reads = false;
    std::string text{};
  };

  int enter(std::string_view call);
  /// The same for a call that looks a name up in a directory, which may be shut.
  int enter(std::string_view call, int directory, const std::string& name);
  int add(Open open);
  Handle find(int directory, const std::string& name) const;
  Handle followed(const Handle& node) const;
  int check_new(int directory, const std::string& name);
  /// Empty if the directory has been removed.
  std::string path_of(int directory, const std::string& name) const;

  FakeKernel& kernel_;
  FakeDisk& disk_;
  Locks& locks_;
  std::map<int, Open> open_;
  bool is_dead_ = false;
};

/// A command that is a function of the test. That gets the last signal, which is 0 until one comes.
class FakeProcess final : public sys::Process {
 public:
  using Command = std::function<sys::Exit(const sys::Launch&, const int& signal)>;

  explicit FakeProcess(Command command) : command_(std::move(command)) {}

  sys::Exit run(const sys::Launch& launch) override {
    return signal_ != 0 ? sys::Exit{.start_error = ECANCELED} : command_(launch, signal_);
  }
  void signal(int number) override { signal_ = number; }

 private:
  Command command_;
  int signal_ = 0;
};

}  // namespace dirwatch::test
