#pragma once

#include "watch/disk/link_tracer.h"
#include "watch/disk/stamper.h"

namespace dirwatch {

/// A place that is to be listed, with what its parent's listing or its target says of it.
struct Visit {
  const CrawlTarget* target = nullptr;
  std::string path;
  uint64_t device = 0;
  FileSystem file_system{};
  std::shared_ptr<const Detour> detour{};
};

/// A worker's memory, from one listing to the next.
struct Scratch {
  FileTable files{};
  LinkTracer tracer;
};

/// Opens and watches a directory, and finds the names that belong in its listing. Returns what is
/// to stamp them, or null if the target's baseline makes a listing needless.
std::shared_ptr<Stamper> list_names(const CrawlPlan& plan, const Visit& visit, Scratch& scratch);
Listing list_single_file(const CrawlPlan& plan, const CrawlTarget& target);

}  // namespace dirwatch
