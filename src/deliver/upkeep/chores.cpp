#include "deliver/upkeep/chores.h"

namespace dirwatch::deliver {

void Chores::add(Lane lane, Instant due, Chore chore) {
  if (*cancelled_ || (is_closed_ && chore.need != Need::Final)) return;
  Line& line = lines_[static_cast<size_t>(lane)];
  if (chore.need == Need::Urgent) ++urgent_;
  line.paths.insert(chore.path);
  line.waiting.emplace(due, std::move(chore));
}

void Chores::forget(Line& line, const Chore& chore) {
  if (chore.need == Need::Urgent) --urgent_;
  line.paths.extract(chore.path);
}

Instant Chores::next_due(const Line& line) const {
  if (line.job.running() || line.waiting.empty()) return kNever;
  return is_closed_ ? Instant{} : line.waiting.begin()->first;
}

Instant Chores::next_step() const {
  Instant next = kNever;
  for (const Line& line : lines_) next = std::min(next, next_due(line));
  return next;
}

void Chores::start(Instant now) {
  for (Line& line : lines_) {
    std::vector<std::function<Sequel(Tools&)>> work;
    while (next_due(line) <= now) {
      Chore& chore =
          line.begun.emplace_back(std::move(line.waiting.extract(line.waiting.begin()).mapped()));
      if (chore.on_start) chore.on_start();
      work.push_back(std::move(chore.perform));
    }
    if (work.empty()) continue;
    line.job.start(executor_, [work = std::move(work), actions = actions_, cancelled = cancelled_,
                               is_run_ending = is_closed_] {
      Tools tools{{*actions, *cancelled}, is_run_ending};
      std::vector<Sequel> sequels;
      for (const auto& perform : work) {
        if (!*cancelled) sequels.push_back(perform(tools));
      }
      return sequels;
    });
  }
}

void Chores::collect(Instant now) {
  for (Line& line : lines_) {
    const std::optional<std::vector<Sequel>> sequels = line.job.take();
    if (!sequels) continue;
    for (const Chore& chore : std::exchange(line.begun, {})) forget(line, chore);
    for (const Sequel& sequel : *sequels) {
      if (sequel) sequel(now);
    }
  }
}

void Chores::close() {
  is_closed_ = true;
  for (Line& line : lines_) {
    std::erase_if(line.waiting, [&](const auto& it) {
      const bool is_dropped = *cancelled_ || it.second.need != Need::Final;
      if (is_dropped) forget(line, it.second);
      return is_dropped;
    });
  }
}

void Chores::abort() {
  *cancelled_ = true;
  close();
}

bool Chores::running() const {
  const auto is_needed = [](const Chore& it) { return it.need != Need::None; };
  return std::ranges::any_of(lines_, [&](const Line& line) {
    return std::ranges::any_of(line.begun, is_needed) || (is_closed_ && !line.waiting.empty());
  });
}

}  // namespace dirwatch::deliver
