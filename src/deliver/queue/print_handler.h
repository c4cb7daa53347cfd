#pragma once

#include "deliver/queue/handler.h"

namespace dirwatch {

/// With no command, the record is the delivery.
class PrintHandler final : public Handler {
 public:
  explicit PrintHandler(Shift& shift) : shift_(shift) {}

  bool has_room() const override { return shift_.output.has_room(); }

  void take(Event&& event) override {
    if (shift_.remaining == 0 && event.kind != EventKind::Restamp) return;
    if (event.kind == EventKind::ScanEnd) {
      shift_.output.print(event, shift_.batches.open());
      return;
    }
    if (!event.silent) {
      --shift_.remaining;
      shift_.output.print(event, shift_.batches.join(shift_.now));
    }
    shift_.output.acknowledge(std::move(event));
  }

 private:
  Shift& shift_;
};

}  // namespace dirwatch
