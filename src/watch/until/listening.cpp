#include <algorithm>

#include "sys/background.h"
#include "sys/error.h"
#include "watch/until/condition.h"

namespace dirwatch {
namespace {

/// Every PATH is a Unix socket that accepts a connection. A server makes the name first and listens
/// a moment later, which sends no event. So while the name is there, it is tried again and again.
class Listening final : public Condition {
 public:
  using Condition::Condition;

 private:
  /// For each PATH that may be a socket, the errno value of the last try, or 0.
  using Tries = std::map<std::string, int>;

  static constexpr int kUntried = -1;
  static constexpr Duration kLongestPause = 200ms;

  Answer check() override {
    if (std::optional<Tries> tries = job_.take()) {
      tries_ = std::move(*tries);
      check_again_soon(kLongestPause);
      if (tries_.size() == core_.tree.roots().size() && holds()) return Answer::Yes;
    }
    if (job_.running()) return Answer::Pending;
    if (note_sockets()) retry_pause_ = 0s;
    if (tries_.empty()) next_check_ = kNever;
    const bool is_due = retry_pause_ == 0s || core_.now >= next_check_;
    if (tries_.empty() || !is_due) return Answer::No;
    next_check_ = kNever;
    job_.start(core_.kernel, std::bind_front(&try_all, core_.kernel, tries_,
                                             tries_.size() == core_.tree.roots().size()));
    return Answer::Pending;
  }

  /// Returns whether there is one that has not been tried.
  bool note_sockets() {
    Tries tries;
    for (const auto& [id, root] : core_.tree.roots()) {
      if (root.found() && root.location.is_special) {
        tries[root.path] = tries_.try_emplace(root.path, kUntried).first->second;
      }
    }
    tries_ = std::move(tries);
    return std::ranges::any_of(tries_, [](const auto& it) { return it.second == kUntried; });
  }

  /// A server may log each connection, so one that has answered is left alone until all the others
  /// have too. Then it is asked again, since it may have died meanwhile.
  static Tries try_all(const std::shared_ptr<Kernel>& kernel, const Tries& last, bool is_complete) {
    Tries tries = last;
    for (auto& [path, error] : tries) {
      if (error != 0) error = kernel->connect(path);
      if (error != 0) is_complete = false;
    }
    for (const auto& [path, error] : last) {
      if (is_complete && error == 0) tries[path] = kernel->connect(path);
    }
    return tries;
  }

  bool is_met(Root& root) override {
    if (!is_found(root)) return false;
    const auto tried = tries_.find(root.path);
    const int error = !root.location.is_special ? ENOTSOCK
                      : tried == tries_.end()   ? kUntried
                                                : tried->second;
    switch (error) {
      case 0: return true;
      case kUntried: return lacks(root.path, "has not answered yet");
      case ENOTSOCK: return lacks(root.path, "is not a socket");
      case ECONNREFUSED: return lacks(root.path, "is a socket that nothing listens on");
      case EAGAIN: return lacks(root.path, "has a full queue of connections");
      default: return lacks(root.path, "cannot be connected to: " + sys::describe(error));
    }
  }

  void forget() override {
    job_ = {};
    tries_.clear();
  }

  Tries tries_;
  sys::Background<Tries> job_;
};

}  // namespace

std::unique_ptr<Condition> make_listening(Core& core, Scanner& scanner) {
  return std::make_unique<Listening>(core, scanner);
}

}  // namespace dirwatch
