#pragma once

#include "deliver/records/formatter.h"
#include "model/ledger.h"

namespace dirwatch {

/// Delivery's view of the rest of the program.
class DeliveryListener : public PathCounts {
 public:
  /// While the records have no room, no work starts.
  virtual bool has_room() const = 0;
  virtual void on_receipt(Receipt&& receipt) = 0;
  /// Time for the SCAN_END record. `batch` is the open batch's label, or empty.
  virtual void on_scan_end(const std::string& batch) = 0;
  /// No further receipt will have this label.
  virtual void on_batch_end(const std::string& batch) = 0;

  // What the state is to keep beside the receipts.
  /// The failure of the file that lies at `place` or, with none, the end of it.
  virtual void on_failure(const std::string& place, const std::optional<Receipt>& failure) = 0;
  virtual void on_companion_use(const CompanionUse& use, bool stands) = 0;
  virtual void on_guess_checked(const std::string& kept_at) = 0;

  /// Delivery has taken the file away. Returns whether a removal event will still come for that.
  virtual bool on_moved(const Change& file) = 0;
  /// The file has failed for good, and is still in its place.
  virtual void on_failed(const Change& file) = 0;
  /// Whether the file has been seen to change, and the event for that has yet to reach delivery.
  virtual bool has_news(const std::string& path) = 0;
  /// Whether such an event will come by itself, as the last ones of a scan do.
  virtual bool is_coming(const std::string& path) const = 0;
  /// What the state knows as delivered; empty if there is no state.
  virtual Recall recaller() = 0;
  /// For a file that no event has brought: fills in what the watcher knows of its file system.
  virtual void describe(Change& file) = 0;
};

}  // namespace dirwatch
