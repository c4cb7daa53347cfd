#include "watch/disk/crawl.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

#include "sys/error.h"
#include "watch/disk/lister.h"

namespace dirwatch {
namespace {

/// The files of a directory are stamped in pieces, which several workers can share. A piece is
/// about a millisecond of work on a local disk, and a few round trips on a remote one.
constexpr size_t kLocalPiece = 1024;
constexpr size_t kRemotePiece = 4;
/// The event loop is woken for this many listings, or for the last.
constexpr size_t kListingsPerWake = 512;

Crawl::Plan plan_for(const WatchOptions& options, CrawlKind kind) {
  const bool is_scan = kind == CrawlKind::Scan;
  const bool takes_leases = is_scan && options.use_leases && options.poll != PollMode::Always &&
                            options.events.has(EventKind::Existing);
  const bool watches = is_scan && options.uses_inotify();
  return {.descend = is_scan,
          .list_directories = options.directories,
          .follows_links = options.follows_links,
          .is_last_look = options.scan_only,
          .watch_local = watches,
          .watch_remote = watches && options.poll == PollMode::Never,
          .use_leases = !is_scan && options.use_leases,
          .takes_files = options.takes_files,
          .longest_wait = options.longest_wait(),
          .lease_age = takes_leases ? std::optional(options.local_wait()) : std::nullopt,
          .keeps_status = options.keeps_status,
          .stays_on_mount = is_scan && options.stays_on_mount};
}

}  // namespace

/// The work queue. Workers start when there is more work than workers, and end when they find
/// none, so a crawl of one small directory costs one thread and nothing ever waits.
class Crawl::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Shared(std::shared_ptr<Kernel> kernel, std::vector<CrawlTarget> targets, Plan plan)
      : kernel_(std::move(kernel)),
        targets_(std::move(targets)),
        plan_(plan),
        local_workers_(kernel_->parallelism({})),
        max_workers_(local_workers_) {
    visits_.reserve(targets_.size());
    for (const CrawlTarget& target : targets_) {
      visits_.push_back({&target, target.path});
      allow_for(target.file_system);
    }
  }

  void add_workers(std::unique_lock<std::mutex> lock) {
    const size_t tasks = std::min(visits_.size() + pieces_waiting_, max_workers_);
    size_t wanted = tasks - std::min(tasks, workers_);
    workers_ += wanted;
    lock.unlock();
    while (wanted-- > 0) kernel_->submit([self = shared_from_this()] { self->work(); });
  }

  void start() { add_workers(std::unique_lock(mutex_)); }
  void stop() { stopped_ = true; }

  bool finished() {
    const std::lock_guard lock(mutex_);
    return workers_ == 0 || error_;
  }

  std::vector<Listing> take() {
    const std::lock_guard lock(mutex_);
    if (error_) std::rethrow_exception(error_);
    return std::exchange(listings_, {});
  }

 private:
  struct Visit {
    const CrawlTarget* target;
    std::string path;
    std::optional<Lister::Parent> parent{};
  };
  /// A directory of several pieces.
  struct Split {
    std::unique_ptr<Lister> lister;
    size_t piece = 0;
    size_t taken = 0;  ///< In files, as is `done`.
    size_t done = 0;
  };

  /// Many mounts serve one request at a time for each directory. So a worker helps with another's
  /// directory only when none is left to visit.
  void work() try {
    Lister::Scratch scratch{.tracer = LinkTracer(*kernel_)};
    std::unique_lock lock(mutex_);
    while (!stopped_ && workers_ <= max_workers_ && !(visits_.empty() && splits_.empty())) {
      if (visits_.empty()) {
        stamp_pieces(splits_[next_split_++ % splits_.size()], std::move(lock));
      } else {
        Visit visit = std::move(visits_.back());
        visits_.pop_back();
        const bool is_alone = workers_ == 1;
        lock.unlock();
        list(std::move(visit), scratch, is_alone);
      }
      lock = std::unique_lock(mutex_);
    }
    if (--workers_ == 0) kernel_->wake();
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    error_ = std::current_exception();
    stopped_ = true;
    kernel_->wake();
  }

  void list(Visit visit, Lister::Scratch& scratch, bool is_alone) {
    if (!visit.path.ends_with('/')) {
      publish(Lister::list_single_file(*kernel_, plan_, *visit.target));
      return;
    }
    if (!visit.parent && Lister::is_unchanged(*kernel_, *visit.target)) return;
    auto lister =
        std::make_unique<Lister>(*kernel_, plan_, *visit.target, visit.path, visit.parent, scratch);
    // The other workers may have had the last descriptors, so fewer of them try again.
    if (sys::is_shortage(lister->error()) && !is_alone) {
      const std::lock_guard lock(mutex_);
      max_workers_ = std::max<size_t>(workers_ - 1, 1);
      visits_.push_back(std::move(visit));
      return;
    }
    const size_t size = lister->size();
    const size_t piece = lister->file_system().is_remote ? kRemotePiece : kLocalPiece;
    if (size <= piece) {
      lister->stamp(0, size);
      publish(lister->finish());
      return;
    }
    const auto split = std::make_shared<Split>(Split{std::move(lister), piece});
    std::unique_lock lock(mutex_);
    splits_.push_back(split);
    pieces_waiting_ += (size + piece - 1) / piece;
    allow_for(split->lister->file_system());
    add_workers(std::move(lock));
    stamp_pieces(split, std::unique_lock(mutex_));
  }

  /// Takes pieces until none is left. Whoever ends the last one publishes the listing.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): it outlives its place in `splits_`.
  void stamp_pieces(std::shared_ptr<Split> split, std::unique_lock<std::mutex> lock) {
    Lister& lister = *split->lister;
    const size_t size = lister.size();
    while (split->taken < size && !stopped_) {
      const size_t begin = split->taken;
      const size_t end = split->taken = std::min(begin + split->piece, size);
      --pieces_waiting_;
      if (end == size) std::erase(splits_, split);
      lock.unlock();
      lister.stamp(begin, end);
      lock.lock();
      if ((split->done += end - begin) < size) continue;
      lock.unlock();
      publish(lister.finish());
      return;
    }
  }

  void publish(Listing listing) {
    std::unique_lock lock(mutex_);
    for (size_t i = 0; plan_.descend && i < listing.subdirectories.size(); ++i) {
      const std::string& name = listing.subdirectories[i];
      const auto link = listing.links.find(name);
      visits_.push_back(
          {listing.target, listing.prefix + name + '/',
           Lister::Parent{listing.device, listing.own_file_system.value_or(listing.file_system),
                          link != listing.links.end() ? link->second.detour : listing.detour}});
    }
    allow_for(listing.file_system);
    listings_.push_back(std::move(listing));
    if (listings_.size() == kListingsPerWake) kernel_->wake();
    add_workers(std::move(lock));
  }

  void allow_for(const FileSystem& file_system) {
    if (file_system.is_remote && max_workers_ == local_workers_) {
      max_workers_ = kernel_->parallelism(file_system);
    }
  }

  const std::shared_ptr<Kernel> kernel_;
  const std::vector<CrawlTarget> targets_;
  const Plan plan_;
  const size_t local_workers_;
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;
  std::vector<Visit> visits_;                   ///< Last in, first out: that keeps it short.
  std::vector<std::shared_ptr<Split>> splits_;  ///< Those with pieces that nobody has taken.
  size_t next_split_ = 0;
  size_t pieces_waiting_ = 0;
  std::vector<Listing> listings_;
  std::exception_ptr error_;  ///< What a worker has thrown, for the event loop.
  size_t max_workers_;
  size_t workers_ = 0;
};

Crawl::Crawl(std::shared_ptr<Kernel> kernel, std::vector<CrawlTarget> targets, Plan plan)
    : shared_(std::make_shared<Shared>(std::move(kernel), std::move(targets), plan)) {
  shared_->start();
}

Crawl::Crawl(std::shared_ptr<Kernel> kernel, const WatchOptions& options, CrawlKind kind,
             std::vector<CrawlTarget> targets)
    : Crawl(std::move(kernel), std::move(targets), plan_for(options, kind)) {}

Crawl::~Crawl() {
  shared_->stop();
}

bool Crawl::finished() const {
  return shared_->finished();
}

std::vector<Listing> Crawl::take() {
  return shared_->take();
}

}  // namespace dirwatch
