#include "watch/scan/crawl.h"

#include <mutex>
#include <variant>

#include "watch/scan/lister.h"

namespace dirwatch {
namespace {

/// A directory with more files is stamped in pieces of this size.
constexpr size_t kPiece = 2048;
/// The event loop is woken for this many listings, or for the last.
constexpr size_t kListingsPerWake = 512;

}  // namespace

/// The work queue. Workers start when there is more work than workers, and end when they find
/// none, so a crawl of one small directory costs one thread and nothing ever waits.
class Crawl::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Shared(std::shared_ptr<Kernel> kernel, std::vector<CrawlTarget> targets, Plan plan)
      : kernel_(std::move(kernel)),
        targets_(std::move(targets)),
        plan_(plan),
        max_workers_(kernel_->cores()) {
    for (const CrawlTarget& target : targets_) tasks_.emplace_back(Visit{&target, target.path});
  }

  void add_workers() {
    size_t wanted = 0;
    {
      const std::lock_guard lock(mutex_);
      wanted = std::min(max_workers_ - workers_, tasks_.size() - std::min(tasks_.size(), workers_));
      workers_ += wanted;
    }
    while (wanted-- > 0) kernel_->run_in_background([self = shared_from_this()] { self->work(); });
  }

  void stop() { stopped_ = true; }

  bool finished() {
    const std::lock_guard lock(mutex_);
    return workers_ == 0;
  }

  std::vector<Listing> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(listings_, {});
  }

 private:
  struct Visit {
    const CrawlTarget* target;
    std::string path;
    std::optional<Lister::Parent> parent{};
  };
  struct LargeDirectory {
    std::unique_ptr<Lister> lister;
    std::atomic<size_t> pieces_left;
  };
  struct Piece {
    std::shared_ptr<LargeDirectory> directory;
    size_t begin;
  };
  using Task = std::variant<Visit, Piece>;

  void work() {
    FileTable scratch;
    while (std::optional<Task> task = next_task()) {
      if (Visit* visit = std::get_if<Visit>(&*task)) {
        list(std::move(*visit), scratch);
      } else {
        stamp(std::get<Piece>(*task));
      }
    }
  }

  std::optional<Task> next_task() {
    const std::lock_guard lock(mutex_);
    if (tasks_.empty() || stopped_) {
      if (--workers_ == 0) kernel_->wake();
      return std::nullopt;
    }
    Task task = std::move(tasks_.back());
    tasks_.pop_back();
    return task;
  }

  void list(Visit visit, FileTable& scratch) {
    if (!visit.path.ends_with('/')) {
      publish(Lister::list_single_file(*kernel_, *visit.target));
      return;
    }
    auto lister = std::make_unique<Lister>(*kernel_, plan_, *visit.target, std::move(visit.path),
                                           visit.parent, scratch);
    const size_t size = lister->size();
    if (size <= kPiece) {
      lister->stamp(0, size);
      publish(lister->finish());
      return;
    }
    const auto large = std::make_shared<LargeDirectory>();
    large->lister = std::move(lister);
    large->pieces_left = (size + kPiece - 1) / kPiece;
    {
      const std::lock_guard lock(mutex_);
      for (size_t begin = 0; begin < size; begin += kPiece)
        tasks_.emplace_back(Piece{large, begin});
    }
    add_workers();
  }

  void stamp(const Piece& piece) {
    Lister& lister = *piece.directory->lister;
    lister.stamp(piece.begin, std::min(piece.begin + kPiece, lister.size()));
    if (--piece.directory->pieces_left == 0) publish(lister.finish());
  }

  void publish(Listing listing) {
    const bool descend = plan_.descend && !listing.subdirectories.empty();
    {
      const std::lock_guard lock(mutex_);
      for (size_t i = 0; descend && i < listing.subdirectories.size(); ++i) {
        tasks_.emplace_back(Visit{listing.target, listing.prefix + listing.subdirectories[i] + '/',
                                  Lister::Parent{listing.device, listing.file_system}});
      }
      listings_.push_back(std::move(listing));
      if (listings_.size() == kListingsPerWake) kernel_->wake();
    }
    if (descend) add_workers();
  }

  const std::shared_ptr<Kernel> kernel_;
  const std::vector<CrawlTarget> targets_;
  const Plan plan_;
  const size_t max_workers_;
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;
  std::vector<Task> tasks_;  ///< Last in, first out: that keeps it short.
  std::vector<Listing> listings_;
  size_t workers_ = 0;
};

Crawl::Crawl(std::shared_ptr<Kernel> kernel, std::vector<CrawlTarget> targets, Plan plan)
    : shared_(std::make_shared<Shared>(std::move(kernel), std::move(targets), plan)) {
  shared_->add_workers();
}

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
