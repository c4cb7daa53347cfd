#pragma once

#include "deliver/work/actions.h"

namespace dirwatch::deliver {

/// Another dirwatch's move is over in this time, unless it is copying.
constexpr Duration kOthersMove = 1s;

/// A private name in a PATH, and what is remembered of it from one look to the next.
struct Leftover {
  Change file;
  std::optional<PrivateName> name = PrivateName::parse(file.name());  ///< None for a lock file.
  bool is_own = false;  ///< This run has made it, so it needs no seal.
  /// What a state of format 2 says that it held, which is as good as a seal.
  std::optional<Stamp> recorded{};
  Instant since{};
  bool is_name_whole = false;
  bool has_warned = false;
  bool seemed_alone = false;  ///< A seal for which one listing has shown no file.
};

/// The private names in one directory, from one listing.
struct Neighbours {
  std::map<std::pair<uint64_t, uint32_t>, std::string> tails{};  ///< By id and companion.
  std::set<uint64_t> ids{};                                      ///< Of files.
  std::set<uint64_t> companion_ids{};
  std::map<std::string, uint64_t> last_ids{};         ///< Of companions, by their names.
  std::set<std::pair<std::string, uint64_t>> keys{};  ///< Of files, with their names.
  std::multimap<std::string, std::string> taken{};    ///< Those with no key yet, by their names.

  explicit Neighbours(const Place& place);
};

/// A job lists a directory at most once, however many leftovers that has.
using Neighbourhoods = std::map<std::string, Neighbours>;

/// Finishes or undoes what a crash has cut short, or sees whether a guess still stands. Returns
/// when to look again, if that is for a reason other than being in `moves.hidden`.
std::optional<Duration> see_to(JobContext& job, Neighbourhoods& listed, Leftover& leftover,
                               Moves& moves);

}  // namespace dirwatch::deliver
