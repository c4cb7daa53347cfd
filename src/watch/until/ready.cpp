#include <algorithm>

#include "sys/background.h"
#include "sys/error.h"
#include "watch/until/condition.h"

namespace dirwatch {
namespace {

/// What a symlink leads to.
struct LinkTarget {
  std::string lack{};  ///< Why the link does not count as a finished file. Empty if it does.
  bool is_unfinished = false;
  Duration wait{};  ///< If it needs nothing but quiet, how much more.
};
using LinkTargets = std::map<std::string, LinkTarget>;

/// The target is not watched, so it is judged as a scan would judge it. It may be on any mount.
LinkTarget look_through(Kernel& kernel, const WatchOptions& options, const std::string& link) {
  sys::Probe probe{.info = kernel.stat(link, sys::Follow::Yes, sys::Cache::Bypass)};
  const sys::FileInfo& info = probe.info;
  const FileSystem file_system = info.error == 0 ? kernel.file_system(link) : FileSystem();
  if (info.type == FileType::File && options.may_probe(file_system)) {
    probe = kernel.probe(link, sys::Follow::Yes);
  }
  if (sys::is_absent(info.error)) return {"is a symlink that leads nowhere"};
  if (info.error != 0) return {"cannot be followed: " + sys::describe(info.error)};
  if (info.type != FileType::File) return {"is a symlink to something that is not a regular file"};

  const auto sentence = [](std::string_view reason) {
    return sys::formatted("leads to a file that {}", reason);
  };
  const WallTime now = kernel.wall_time();
  const StatFilter& filter = options.stat_filter;
  if (filter.youth(info.ctime, now) > 0s) return {sentence(kYoungerThanMinAge)};
  const std::string_view unwanted = filter.why_unwanted(Stamp::of(info), info.ctime, now);
  Evidence evidence =
      Evidence::of(probe, file_system, LastSeen::Nothing, std::max<Duration>(now - info.ctime, 0s));
  evidence.may_be_nfs = true;
  const Verdict verdict = judge(evidence, options.finish_policy());
  if (verdict.finished() || filter.is_too_early(info.ctime)) {
    return {unwanted.empty() ? "" : sentence(unwanted)};
  }
  const bool needs_quiet =
      options.scan_only ? verdict.is_worth_waiting_for() : verdict.needs_only_quiet();
  return {sentence(verdict.reason), true, needs_quiet ? verdict.wait : 0s};
}

/// Every PATH, and every -g and -p, has a finished file, and no selected file is unfinished.
///
/// The tree can say no cheaply. Before the answer is yes, a job has to see where the symlinks lead,
/// and leases have to show that no file has got a writer without an event.
class Ready final : public Condition {
 public:
  using Condition::Condition;

  Shortfall shortfall(size_t limit) override { return survey(limit, true); }

 private:
  static constexpr size_t kCostOfALease = 4;

  Answer check() override {
    const Answer no = core_.listener.is_comparing() ? Answer::Pending : Answer::No;
    const Instant due = std::exchange(next_check_, kNever);
    if (survey(0, false).lacking > 0) {
      forget();
      return no;
    }
    LinkTargets links = find_links();
    if (links.empty()) return holds() ? Answer::Yes : no;

    const auto path_of = [](const auto& link) -> const std::string& { return link.first; };
    if (!std::ranges::equal(links, targets_, {}, path_of, path_of)) {
      forget();
      targets_ = links;
    } else if (std::optional<LinkTargets> targets = job_.take()) {
      targets_ = std::move(*targets);
      if (holds()) return Answer::Yes;
      check_again_soon(options_.time_between_looks());
      return awaits_quiet() ? Answer::Pending : no;
    } else if (job_.running() || (due != kNever && core_.now < due)) {
      next_check_ = due;
      return job_.running() ? Answer::Pending : answer();
    }
    job_.start(core_.kernel,
               [kernel = core_.kernel, options = options_, links = std::move(links)]() mutable {
                 for (auto& [path, target] : links) target = look_through(*kernel, options, path);
                 return std::move(links);
               });
    return Answer::Pending;
  }

  /// A final answer sits out the wait that the targets had at the first look, but no further one.
  bool awaits_quiet() {
    Duration longest{};
    for (const auto& [path, target] : targets_) longest = std::max(longest, target.wait);
    if (!quiet_at_) quiet_at_ = core_.now + longest + kFirstLook;
    if (longest == 0s || core_.now >= *quiet_at_) return false;
    next_check_ = std::min(next_check_, *quiet_at_);
    return true;
  }

  void forget() override {
    job_ = {};
    targets_.clear();
    quiet_at_.reset();
    retry_pause_ = 0s;
  }

  /// Delivery may be moving the files away already, and the events for that must not be waited for.
  bool is_in_step() override { return options_.takes_files || Condition::is_in_step(); }

  LinkTargets find_links() {
    LinkTargets links;
    for (auto& [id, root] : core_.tree.roots()) {
      any_file(root, [&](Directory& directory, const FileEntry& entry) {
        if (entry.type == FileType::Symlink) {
          links[directory.path(entry)].lack = "is a symlink that has not been followed yet";
        }
        return false;
      });
    }
    return links;
  }

  /// Unless it `is_thorough`, it takes no lease, and hopes the best of each symlink.
  Shortfall survey(size_t limit, bool is_thorough) {
    const std::vector<std::string>& demands = options_.filter->demands();
    is_thorough_ = is_thorough;
    demands_met_.clear();
    cost_ += demands.size();
    Condition::shortfall(limit);
    for (size_t demand = 0; demand < demands.size(); ++demand) {
      if (!demands_met_.contains(demand)) lacks(demands[demand], "matches no finished file");
    }
    return shortfall_;
  }

  bool is_met(Root& root) override {
    shortfall_.exists_would_do |= root.found() && root.location.is_special;
    if (!is_scanned(root)) return false;
    refused_.reset();
    if (!has_finished_file(root)) {
      if (root.top.error != 0) return lacks_sight(root.path, root.top.error);
      const Obstacle obstacle = shortfall_.lacking < limit_ ? why_not_ready(root) : Obstacle{};
      return lacks(obstacle.subject, obstacle.reason);
    }
    return options_.scan_only || !options_.until || is_all_finished(root);
  }

  /// Ticks off the demands that its files meet.
  bool has_finished_file(Root& root) {
    bool has_file = false;
    any_file(root, [&](Directory& directory, const FileEntry& entry) {
      const std::string path = directory.path(entry);
      std::vector<size_t> met = options_.filter->demands_met_by(root.below(path));
      std::erase_if(met, [&](size_t demand) { return demands_met_.contains(demand); });
      if ((has_file && met.empty()) || !counts(directory, entry, path)) return false;
      has_file = true;
      demands_met_.insert(met.begin(), met.end());
      return demands_met_.size() == options_.filter->demands().size();
    });
    return has_file;
  }

  bool counts(Directory& directory, const FileEntry& entry, const std::string& path) {
    const std::string_view name = directory.files.name(entry);
    if (!entry.standing.is_current() || !entry.stamp.known() || !is_selected(directory, entry) ||
        directory.hold(name) != nullptr || core_.reporter.is_companion(directory, name)) {
      return false;
    }
    std::string lack = is_reported(directory.root, path) ? "" : "has not been reported by this run";
    if (lack.empty() && is_thorough_) lack = look_closely(directory, entry, path).lack;
    if (!lack.empty()) refused_ = {path, lack};
    return lack.empty();
  }

  /// The filters of size and age are for the target of a symlink, and not for the link.
  bool is_selected(const Directory& directory, const FileEntry& entry) const {
    return entry.type == FileType::Symlink ||
           (entry.standing.is_announced() && why_unselected(directory, entry).empty());
  }

  std::string_view why_unselected(const Directory& directory, const FileEntry& entry) const {
    const std::string_view why =
        options_.stat_filter.why_unwanted(entry.stamp, directory.files.status_of(entry).ctime,
                                          core_.wall_time, entry.standing.is_announced());
    return why.empty() && is_passed_over(directory, entry) ? kYoungerThanMinAge : why;
  }

  /// Where PATHs overlap, a file is reported under the first of them.
  bool is_reported(const Root& root, const std::string& path) const {
    if (core_.listener.counts_as_ready(path)) return true;
    if (!root.may_overlap) return false;
    const std::string real = root.real_path_of(path);
    return std::ranges::any_of(core_.tree.roots(), [&](const auto& it) {
      const Root& other = it.second;
      return other.found() && sys::is_within(real, other.location.real) &&
             core_.listener.counts_as_ready(other.path + real.substr(other.location.real.size()));
    });
  }

  LinkTarget look_closely(const Directory& directory, const FileEntry& entry,
                          const std::string& path) {
    if (entry.type == FileType::Symlink) {
      const auto target = targets_.find(path);
      return target == targets_.end() ? LinkTarget() : target->second;
    }
    cost_ += kCostOfALease;
    const sys::Probe probe = core_.queue.lease(directory, path).value_or(sys::Probe{});
    // Between two polls, no event says that a file has moved, and it may have taken a writer along.
    if (probe.info.error != 0 && directory.polled && !options_.scan_only && !options_.takes_files) {
      return {"is no longer where the last poll has found it", true};
    }
    return probe.writer == sys::Writer::Present ? LinkTarget{std::string(kOpenForWriting), true}
                                                : LinkTarget();
  }

  /// Whether none of its selected files is unfinished.
  bool is_all_finished(Root& root) {
    if (const auto held = root.top.held > 0 ? find_held(root, core_.now) : std::nullopt)
      return lacks(held->subject, held->reason);
    return !is_thorough_ || !any_file(root, [&](Directory& directory, const FileEntry& entry) {
      if (entry.type == FileType::File && (!entry.is_recent || is_passed_over(directory, entry))) {
        return false;
      }
      const std::string path = directory.path(entry);
      const LinkTarget found = look_closely(directory, entry, path);
      return found.is_unfinished && !lacks(path, found.lack);
    });
  }

  std::optional<Obstacle> find_held(Root& root, Instant of_age_by) {
    std::optional<Obstacle> obstacle;
    cost_ += options_.stat_filter.min_age ? root.top.held : 0;
    any_directory(root.top, [&](Directory& directory) {
      obstacle = directory.obstacle(of_age_by);
      return obstacle.has_value();
    });
    return obstacle;
  }

  /// Names a file that could have done, if there is one.
  Obstacle why_not_ready(Root& root) {
    if (const std::optional<Obstacle> held = find_held(root, kNever)) refused_ = held;
    if (refused_) {
      const Hold* hold = root.top.hold(sys::base_name(root.path));
      shortfall_.exists_would_do |= root.is_file && (refused_->reason == kOpenForWriting ||
                                                     (hold != nullptr && hold->awaits_close()));
      return *refused_;
    }
    Obstacle obstacle{root.path, root.is_file ? "is not selected" : "has no selected file"};
    WallTime newest = WallTime::min();
    any_file(root, [&](Directory& directory, const FileEntry& entry) {
      const std::string_view reason = why_unselected(directory, entry);
      if (!reason.empty() && entry.stamp.mtime > newest) {
        newest = entry.stamp.mtime;
        obstacle = {directory.path(entry), std::string(reason)};
      }
      return false;
    });
    return obstacle;
  }

  /// Visits the files and symlinks that are in sight until `is_so` holds for one, as
  /// any_directory().
  bool any_file(Root& root, const std::function<bool(Directory&, const FileEntry&)>& is_so) {
    return any_directory(root.top, [&](Directory& directory) {
      return is_in_sight(directory) &&
             std::ranges::any_of(directory.files, [&](const FileEntry& entry) {
               ++cost_;
               return entry.type != FileType::Directory && is_so(directory, entry);
             });
    });
  }

  bool is_thorough_ = false;
  std::set<size_t> demands_met_;     ///< Those of the filter that a file has met so far.
  std::optional<Obstacle> refused_;  ///< The last file of this PATH that nearly counted.
  LinkTargets targets_;
  sys::Background<LinkTargets> job_;
  std::optional<Instant> quiet_at_;
};

}  // namespace

std::unique_ptr<Condition> make_ready(Core& core, Scanner& scanner) {
  return std::make_unique<Ready>(core, scanner);
}

}  // namespace dirwatch
