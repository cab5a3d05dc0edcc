#pragma once

#include <atomic>
#include <utility>

#include "acceleration/fallback/candidate_chain.h"
#include "base/thread.h"

namespace gearbox {

// Ranks, validates and sets up the best candidate of a chain, on a thread of its own.
class BackgroundSelection {
 public:
  BackgroundSelection(CandidateChain chain, size_t begin, Layout layout)
      : chain_(std::move(chain)) {
    const auto work = [this, begin, layout = std::move(layout)] {
      chain_.Rank(layout.front(), ValidationWait::Forever());
      selection_ = chain_.Select({layout, ValidationWait::Forever(), begin, SIZE_MAX,
                                  /*past_failures=*/true, /*only_instant=*/false,
                                  /*is_quiet=*/false, &is_cancelled_});
      is_done_.store(true, std::memory_order_release);
    };
    if (!thread_.Start(work)) work();
  }

  // Abandons validation. A delegate that is being set up in this process cannot be interrupted, and
  // is waited for.
  ~BackgroundSelection() {
    if (is_done()) return;
    is_cancelled_ = true;
    chain_.validator().Cancel();
  }

  bool is_done() const { return is_done_.load(std::memory_order_acquire); }
  // Waits, and gives the chain in its new order too.
  std::pair<CandidateChain, CandidateChain::Selection> Take() {
    thread_.Join();
    return {chain_, std::move(selection_)};
  }

 private:
  CandidateChain chain_;
  CandidateChain::Selection selection_;
  std::atomic<bool> is_cancelled_{false};
  std::atomic<bool> is_done_{false};
  Thread thread_;  // Last, so that it is joined first.
};

}  // namespace gearbox
