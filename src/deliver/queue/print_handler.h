#pragma once

#include "deliver/queue/handler.h"

namespace dirwatch {

/// With no command, the record is the delivery.
class PrintHandler final : public Handler {
 public:
  explicit PrintHandler(Shift& shift) : shift_(shift) {}

  bool has_room() const override { return shift_.listener.has_room(); }

  void take(Event&& event) override {
    if (shift_.remaining == 0 && event.kind != EventKind::Restamp) return;
    if (event.is_for_user()) --shift_.remaining;
    const Batch batch =
        event.is_for_user() ? shift_.batches.join(shift_.now) : shift_.batches.open();
    shift_.pass_on(std::move(event), batch);
  }

 private:
  Shift& shift_;
};

}  // namespace dirwatch
