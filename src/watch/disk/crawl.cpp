#include "watch/disk/crawl.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "sys/error.h"
#include "watch/disk/lister.h"

namespace dirwatch {

/// The work queue. Workers start when there is more work than workers, and end when they find
/// none, so a crawl of one small directory costs one thread and nothing ever waits.
struct Crawl::Shared : std::enable_shared_from_this<Shared> {
  Shared(CrawlPlan plan, std::vector<CrawlTarget> targets)
      : plan(std::move(plan)), targets(std::move(targets)) {}

  /// A remote mount gets more workers, from when it is first seen.
  void allow_for(const FileSystem& file_system) {
    if (file_system.is_remote && max_workers == local_workers) {
      max_workers = kernel.parallelism(file_system);
    }
  }

  void add_workers(std::unique_lock<std::mutex> lock) {
    size_t tasks = visits.size();
    for (const auto& stamper : large) tasks += stamper->pieces_left();
    size_t wanted = std::max(std::min(tasks, max_workers), workers) - workers;
    workers += wanted;
    lock.unlock();
    while (wanted-- > 0) kernel.submit([self = shared_from_this()] { self->work(); });
  }

  /// Many mounts serve one request at a time for each directory. So a worker helps with another's
  /// directory only when none is left to visit.
  void work() try {
    Scratch scratch{.tracer = LinkTracer(kernel)};
    std::unique_lock lock(mutex);
    for (; !is_stopped && workers <= max_workers; lock = std::unique_lock(mutex)) {
      std::erase_if(large, [](const auto& stamper) { return stamper->pieces_left() == 0; });
      if (!visits.empty()) {
        list_next(std::move(lock), scratch);
      } else if (!large.empty()) {
        const std::shared_ptr<Stamper> stamper = large[next_large++ % large.size()];
        lock.unlock();
        stamp(*stamper);
      } else {
        break;
      }
    }
    if (--workers == 0) kernel.wake();
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex);
    error = std::current_exception();
    is_stopped = true;
    kernel.wake();
  }

  void list_next(std::unique_lock<std::mutex> lock, Scratch& scratch) {
    Visit visit = std::move(visits.back());
    visits.pop_back();
    const bool is_alone = workers == 1;
    lock.unlock();
    if (!visit.path.ends_with('/')) return publish(list_single_file(plan, *visit.target));
    const std::shared_ptr<Stamper> stamper = list_names(plan, visit, scratch);
    if (!stamper) return;
    // The other workers may have had the last descriptors, so fewer of them try again.
    if (sys::is_shortage(stamper->listing.error) && !is_alone) {
      lock.lock();
      max_workers = std::max<size_t>(workers - 1, 1);
      return visits.push_back(std::move(visit));
    }
    if (stamper->divide() > 1) {
      lock.lock();
      large.push_back(stamper);
      allow_for(stamper->listing.file_system);
      add_workers(std::move(lock));
    }
    stamp(*stamper);
  }

  void stamp(Stamper& stamper) {
    if (stamper.stamp_pieces(is_stopped)) publish(stamper.finish());
  }

  void publish(Listing listing) {
    // The event loop is woken for this many listings, or for the last.
    constexpr size_t kListingsPerWake = 512;
    std::unique_lock lock(mutex);
    for (size_t i = 0; plan.is_scan && i < listing.subdirectories.size(); ++i) {
      const std::string& name = listing.subdirectories[i];
      const auto link = listing.links.find(name);
      visits.push_back({listing.target, listing.prefix + name + '/', listing.device,
                        listing.own_file_system.value_or(listing.file_system),
                        link != listing.links.end() ? link->second.detour : listing.detour});
    }
    allow_for(listing.file_system);
    listings.push_back(std::move(listing));
    if (listings.size() == kListingsPerWake) kernel.wake();
    add_workers(std::move(lock));
  }

  const CrawlPlan plan;
  const std::vector<CrawlTarget> targets;
  Kernel& kernel = *plan.kernel;
  const size_t local_workers = kernel.parallelism({});
  std::atomic<bool> is_stopped = false;

  std::mutex mutex;
  std::vector<Visit> visits;                    ///< Last in, first out: that keeps it short.
  std::vector<std::shared_ptr<Stamper>> large;  ///< The directories of several pieces.
  size_t next_large = 0;
  std::vector<Listing> listings;
  std::exception_ptr error;  ///< What a worker has thrown, for the event loop.
  size_t max_workers = local_workers;
  size_t workers = 0;
};

Crawl::Crawl(CrawlPlan plan, std::vector<CrawlTarget> targets)
    : shared_(std::make_shared<Shared>(std::move(plan), std::move(targets))) {
  for (const CrawlTarget& it : shared_->targets) {
    shared_->visits.push_back({&it, it.path, it.device, it.file_system, it.detour});
    shared_->allow_for(it.file_system);
  }
  shared_->add_workers(std::unique_lock(shared_->mutex));
}

Crawl::~Crawl() {
  shared_->is_stopped = true;
}

bool Crawl::finished() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->workers == 0 || shared_->error;
}

std::vector<Listing> Crawl::take() {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->error) std::rethrow_exception(shared_->error);
  return std::exchange(shared_->listings, {});
}

}  // namespace dirwatch
