#pragma once

#include "model/change.h"

namespace dirwatch {

/// What has been passed on of one name: to the user, to the state, or into the baseline.
class Standing {
 public:
  /// Whether the version in the tree is dealt with: announced, or passed over by a filter.
  bool is_current() const { return is_current_; }
  /// Whether some version was announced, so that the removal of the name is news.
  bool is_announced() const { return name_ != Name::Unannounced; }
  /// Whether a further version would be a rewrite, which --new-only skips.
  bool is_taken() const { return name_ == Name::Taken; }
  /// Whether this run has announced one, and not only recalled it or taken it as the baseline.
  bool has_been_news() const { return has_been_news_; }
  /// Whether the user knows this very version, so that it would count as renamed elsewhere.
  bool is_known() const { return is_announced() && is_current_ && !is_unheard_of_; }

  /// Its version is passed on, with an event that the user has selected or with another. Returns
  /// whether the user can take it for new or for changed.
  Novelty announce(bool is_selected) {
    const bool is_changed = is_taken() && !is_unheard_of_;
    name_ = Name::Taken;
    is_current_ = has_been_news_ = true;
    is_unheard_of_ = !is_changed && !is_selected;
    return is_changed ? Novelty::Changed : Novelty::New;
  }
  /// Its version becomes part of the baseline, or was delivered by an earlier run.
  void absorb() {
    if (!is_announced()) name_ = Name::Taken;
    is_current_ = true;
  }
  /// Its version needs no report.
  void pass_over() { is_current_ = true; }
  /// The tree has another version now, or this one is to be reported again.
  void outdate() { is_current_ = false; }
  /// Its file has failed, was deleted by its command, or was renamed away.
  void spend() {
    if (is_announced()) name_ = Name::Spent;
  }
  /// The delivery of its version has failed. If that was new, it is so again at its next report.
  void fail(Novelty novelty) { is_unheard_of_ = novelty == Novelty::New; }

 private:
  enum class Name : uint8_t {
    Unannounced,  ///< No version has been passed on, so nobody has to hear of its removal.
    Taken,        ///< One has, and the next is a change of it.
    Spent,        ///< One has, but the next is new all the same.
  };

  Name name_ : 2 = Name::Unannounced;
  bool is_current_ : 1 = false;
  bool has_been_news_ : 1 = false;
  bool is_unheard_of_ : 1 = false;  ///< The user has had no event for it that has succeeded.
};

}  // namespace dirwatch
