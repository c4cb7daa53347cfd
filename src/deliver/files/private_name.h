#pragma once

#include "deliver/files/place.h"

namespace dirwatch::deliver {

/// The same in every build and on every machine, which std::hash need not be.
uint64_t lasting_hash(std::string_view bytes);

/// The name that a source has while dirwatch moves or deletes it. It says all that a later run
/// needs to finish or undo that, with or without a state, and renaming needs no free space. Anyone
/// can make such a name, so one that says more than Taken is believed only with its Seal.
struct PrivateName {
  enum class Kind : uint8_t {
    Taken,  ///< It may not be the version that was handled. It goes back.
    Sent,   ///< It and its companions are handled, and some may have moved. The rest follow.
    Kept,   ///< It is handled on a guess. It goes back if it changes, and away at `time`.
    Spent,  ///< It is handled, and is being deleted.
    With,   ///< A companion. It shares the fate of the file that has its id.
    More,   ///< An empty file that holds the end of a name which is too long to fit.
    Seal,   ///< Its id is the key of the version that it vouches for.
  };

  Kind kind = Kind::Taken;
  uint64_t id = 0;
  uint32_t time = 0;  ///< In seconds since 1970. For Sent, it is that of {date}.
  /// That of its seal. Two files can have had one name and one stamp, so a Seal has a part of its
  /// file's identity here.
  uint32_t key = 0;
  /// For Sent, the one that it gets at the destination; for Kept, a digest of its companions; for
  /// With and More, which companion it is; for a Seal, 1 if the file has failed.
  uint32_t number = 0;
  std::string original{};

  static PrivateName with(uint64_t id, uint32_t companion, std::string original) {
    return {Kind::With, id, 0, 0, companion, std::move(original)};
  }
  /// Empty if the name is none of these. `original` is whole unless it may_be_cut().
  static std::optional<PrivateName> parse(std::string_view name);
  /// As much of a file's name as fits into a private one.
  static std::string_view head_of(std::string_view name);

  std::string text() const;
  WallTime when() const { return WallTime(std::chrono::seconds(time)); }
  /// Which companion it is, or holds the end of the name of. 0 for the file itself.
  uint32_t companion() const { return kind == Kind::With || kind == Kind::More ? number : 0; }
  bool may_be_cut() const;
  /// The name that holds the end of `original`, if text() cannot.
  std::optional<std::string> overflow() const;
  /// Whether it is there only for the sake of another private name, or of a file.
  bool is_follower() const { return kind >= Kind::With; }
};

}  // namespace dirwatch::deliver
