#pragma once

#include "watch/apply/scanner.h"

namespace dirwatch {

/// What keeps a condition of --until from holding.
struct Shortfall {
  size_t paths = 0;
  size_t paths_met = 0;
  size_t lacking = 0;  ///< PATHs and patterns. The condition holds if there are none.
  std::vector<Obstacle> obstacles{};  ///< For the first few of them.
  /// A PATH exists but may never be a finished file: it is a socket, say, or is held open.
  bool exists_would_do = false;
};

/// A condition of --until. Each kind says what it asks of one PATH. Most can tell that from the
/// tree, and the others have a job look at the disk.
class Condition {
 public:
  enum class Answer : uint8_t {
    Pending,  ///< A look is under way.
    No,
    Yes,  ///< It has held, which nothing takes back.
  };

  /// The condition that the options name; `ready` if they name none.
  static std::unique_ptr<Condition> make(Core& core, Scanner& scanner);
  Condition(Core& core, Scanner& scanner) : core_(core), scanner_(scanner) {}
  virtual ~Condition() = default;

  /// Checks it, now or after a pause. No scan may be under way.
  void step();
  /// When step() is next needed, if nothing changes before.
  Instant next_step() const { return is_due_ ? paused_until_ : next_check_; }
  /// For news that may change the answer.
  void recheck() { is_due_ = !is_decided(); }
  /// Asks for an answer that rests on no earlier look, and makes that one final.
  void ask_finally();

  Answer answer() const { return answer_; }
  bool is_decided() const { return answer_ == Answer::Yes || (is_final_ && answer_ == Answer::No); }
  /// Whether it has yet to see how things were at the start.
  virtual bool lacks_baseline() const { return false; }
  /// Names the line of --unless that has come, after which it never holds. Empty if none has.
  virtual std::string_view sign_of_failure() const { return {}; }
  /// What it lacks now, with up to `limit` obstacles.
  virtual Shortfall shortfall(size_t limit);

 protected:
  virtual Answer check() { return holds() ? Answer::Yes : Answer::No; }
  /// What it asks of one PATH. For `exists` and `gone`, that is all.
  virtual bool is_met(Root& root);
  /// Drops what jobs have found so far.
  virtual void forget() {}

  bool holds() { return shortfall(0).lacking == 0; }
  /// Whether the tree shows one moment. If events are waiting, a file that seems gone may only have
  /// been renamed, and one that seems finished may have been opened again.
  virtual bool is_in_step() { return core_.queue.is_drained(); }
  /// For a change that no event will tell of. The pause doubles each time, up to `longest`.
  void check_again_soon(Duration longest);

  // Each of these returns false, or else notes why the PATH falls short.
  bool is_found(const Root& root);
  bool is_scanned(const Root& root);
  bool lacks(const std::string& subject, std::string_view reason);
  bool lacks_sight(const std::string& path, int error);

  /// Visits a subtree until `is_so` holds for a directory, and returns whether it did.
  bool any_directory(Directory& top, const std::function<bool(Directory&)>& is_so);
  /// The tree keeps the files of a directory that cannot be seen, but they prove nothing.
  static bool is_in_sight(const Directory& directory) {
    return directory.device != 0 && directory.error == 0 && !directory.mount_gone;
  }
  /// Whether --newer or --min-age rules out a file, at present.
  bool is_passed_over(const Directory& directory, const FileEntry& entry) const;

  Core& core_;
  Scanner& scanner_;
  const WatchOptions& options_ = core_.options;
  Shortfall shortfall_;
  size_t limit_ = 0;
  size_t cost_ = 0;  ///< Of the current check, in entries of the tree.
  Instant next_check_ = kNever;
  Duration retry_pause_{};

 private:
  Answer answer_ = Answer::Pending;
  bool is_final_ = options_.scan_only;
  bool is_due_ = false;
  Instant paused_until_;
};

// Each in the file of its name.
std::unique_ptr<Condition> make_ready(Core& core, Scanner& scanner);
std::unique_ptr<Condition> make_empty(Core& core, Scanner& scanner);
std::unique_ptr<Condition> make_listening(Core& core, Scanner& scanner);
std::unique_ptr<Condition> make_line(Core& core, Scanner& scanner);

}  // namespace dirwatch
